{{- range $role := list "api" "scheduler" "worker" }}
{{- $own := index $.Values $role }}
{{- $isWorker := eq $role "worker" }}
{{- $sandbox := ternary $.Values.worker.sandbox "" $isWorker }}
{{- $settings := dict }}
{{- if eq $role "api" }}
{{- $settings = dict "metrics" (dict "listen" "0.0.0.0:9090") }}
{{- else if $isWorker }}
{{- $settings = dict "sandbox" (dict "kind" $sandbox) "queue" (dict "concurrency" $own.concurrency "drain_seconds" $own.drainSeconds) }}
{{- end }}
{{- if and (eq $sandbox "bubblewrap") (semverCompare "<1.33.0-0" $.Capabilities.KubeVersion.Version) }}
{{- fail "worker.sandbox=bubblewrap needs Kubernetes 1.33, since an older one drops hostUsers without a word; use worker.sandbox=docker" }}
{{- end }}
{{- if eq $sandbox "docker" }}
{{- $_ := set $settings "docker" (dict "host" "unix:///run/engine/socket" "image" $.Values.images.sandbox) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "nightmend.metadata" (list $ $role) | nindent 2 }}
spec:
  {{- if or (not $isWorker) (eq $.Values.autoscaling.kind "none") }}
  replicas: {{ $own.replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "nightmend.selector" (list $ $role) | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "nightmend.selector" (list $ $role) | nindent 8 }}
      annotations: {{ toJson $own.podAnnotations }}
    spec:
      {{- include "nightmend.pod" $ | nindent 6 }}
      # A role gives up on an orderly stop 15 seconds after its drain.
      terminationGracePeriodSeconds: {{ add 30 (ternary $.Values.worker.drainSeconds 20 $isWorker) }}
      nodeSelector: {{ toJson $own.nodeSelector }}
      tolerations: {{ toJson $own.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "nightmend.selector" (list $ $role) | nindent 14 }}
      {{- with $own.runtimeClassName }}
      runtimeClassName: {{ . | quote }}
      {{- end }}
      {{- if eq $sandbox "bubblewrap" }}
      hostUsers: false
      {{- else if eq $sandbox "docker" }}
      initContainers:
        {{- include "nightmend.engine" $ | nindent 8 }}
      {{- end }}
      containers:
        - name: {{ $role }}
          {{- if eq $sandbox "bubblewrap" }}
          image: {{ required "worker.sandbox=bubblewrap needs images.worker" $.Values.images.worker | quote }}
          {{- else }}
          image: {{ $.Values.images.nightmend | quote }}
          {{- end }}
          args:
            - {{ $role }}
            {{- with $own.kinds }}
            - --kinds={{ join "," . }}
            {{- end }}
          env:
            - {name: NIGHTMEND_LISTEN, value: "0.0.0.0:{{ ternary 8090 9090 (eq $role "api") }}"}
            {{- include "nightmend.env" (list $ $settings) | trim | nindent 12 }}
            {{- range $own.env }}
            - {{ toJson . }}
            {{- end }}
          {{- with $own.secrets }}
          envFrom:
            {{- range . }}
            - secretRef: {name: {{ . | quote }}}
            {{- end }}
          {{- end }}
          ports:
            - {name: metrics, containerPort: 9090}
            {{- if eq $role "api" }}
            - {name: http, containerPort: 8090}
          # Requests go on arriving until every proxy has dropped this pod.
          lifecycle:
            preStop: {sleep: {seconds: 5}}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources: {{ toJson $own.resources }}
          securityContext:
            {{- include "nightmend.restricted" $ | nindent 12 }}
            {{- if eq $sandbox "bubblewrap" }}
            # Bubblewrap makes a user namespace, and mounts a /proc of its own in it.
            procMount: Unmasked
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
            {{- end }}
          volumeMounts:
            {{- include "nightmend.mounts" $ | nindent 12 }}
            {{- if eq $sandbox "docker" }}
            - {name: engine, mountPath: /run/engine}
            {{- end }}
            {{- range $own.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: home, emptyDir: {sizeLimit: {{ $own.disk | default "10Gi" }}}}
        - {name: tmp, emptyDir: {}}
        {{- if eq $sandbox "docker" }}
        - {name: engine, emptyDir: {}}
        - {name: images, emptyDir: {}}
        {{- with $.Values.images.pullSecret }}
        - name: registry
          secret:
            secretName: {{ . | quote }}
            items: [{key: .dockerconfigjson, path: config.json}]
        {{- end }}
        {{- end }}
        {{- range $own.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
