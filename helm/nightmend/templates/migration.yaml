# A migration that fails stops the release before any pod is replaced.
# It has the scheduler's variables and volumes, which may hold the database's certificate.
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "nightmend.metadata" (list . "migrate") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    metadata:
      labels:
        {{- include "nightmend.selector" (list . "migrate") | nindent 8 }}
    spec:
      {{- include "nightmend.pod" . | nindent 6 }}
      restartPolicy: Never
      nodeSelector: {{ toJson .Values.scheduler.nodeSelector }}
      tolerations: {{ toJson .Values.scheduler.tolerations }}
      containers:
        - name: migrate
          image: {{ .Values.images.nightmend | quote }}
          args: [migrate]
          env:
            {{- include "nightmend.env" (list . dict) | trim | nindent 12 }}
            {{- range .Values.scheduler.env }}
            - {{ toJson . }}
            {{- end }}
          {{- with .Values.scheduler.secrets }}
          envFrom:
            {{- range . }}
            - secretRef: {name: {{ . | quote }}}
            {{- end }}
          {{- end }}
          resources: {{ toJson .Values.api.resources }}
          securityContext:
            {{- include "nightmend.restricted" . | nindent 12 }}
          volumeMounts:
            {{- include "nightmend.mounts" . | nindent 12 }}
            {{- range .Values.scheduler.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        {{- range .Values.scheduler.volumes }}
        - {{ toJson . }}
        {{- end }}
