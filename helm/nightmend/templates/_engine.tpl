{{/* A Docker engine of the pod's own. As a sidecar it stops only after the worker has drained. */}}
{{- define "nightmend.engine" -}}
{{- $image := required "worker.sandbox=docker needs images.sandbox" .Values.images.sandbox -}}
- name: engine
  image: {{ .Values.images.docker | quote }}
  restartPolicy: Always
  # Naming dockerd keeps the image's entrypoint from opening a TCP port.
  args: [dockerd, "--host=unix:///run/engine/socket", "--group=10001", "--bridge=none", "--iptables=false"]
  securityContext:
    privileged: true
    runAsNonRoot: false
    runAsUser: 0
    runAsGroup: 0
    seccompProfile: {type: Unconfined}
  startupProbe:
    exec: {command: [docker, "--host=unix:///run/engine/socket", info]}
    periodSeconds: 2
    timeoutSeconds: 5
    failureThreshold: 60
  resources: {{ toJson .Values.worker.engineResources }}
  volumeMounts:
    - {name: home, mountPath: /var/lib/nightmend}
    - {name: engine, mountPath: /run/engine}
    - {name: images, mountPath: /var/lib/docker}
    {{- /* The engine resolves the paths that sandboxes mount, such as a certificate's. */}}
    {{- range .Values.worker.volumeMounts }}
    - {{ toJson . }}
    {{- end }}
- name: pull
  image: {{ .Values.images.docker | quote }}
  command: [docker, "--host=unix:///run/engine/socket", "--config=/run/registry", pull, {{ $image | quote }}]
  securityContext:
    {{- include "nightmend.restricted" . | nindent 4 }}
  volumeMounts:
    - {name: engine, mountPath: /run/engine}
    {{- if .Values.images.pullSecret }}
    - {name: registry, mountPath: /run/registry, readOnly: true}
    {{- end }}
{{- end -}}
