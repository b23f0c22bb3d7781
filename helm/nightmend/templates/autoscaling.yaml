{{- $worker := printf "%s-worker" (include "nightmend.name" .) }}
{{- with .Values.autoscaling }}
{{- if eq .kind "hpa" }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "nightmend.metadata" (list $ "worker") | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $worker }}}
  minReplicas: {{ max 1 .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    - type: External
      external:
        metric: {name: nightmend_backlog_jobs}
        target: {type: AverageValue, averageValue: {{ .jobsPerWorker | quote }}}
{{- else if eq .kind "keda" }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "nightmend.metadata" (list $ "worker") | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ $worker }}}
  minReplicaCount: {{ .minReplicas }}
  maxReplicaCount: {{ .maxReplicas }}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ required "autoscaling.kind=keda needs autoscaling.prometheusUrl" .prometheusUrl | quote }}
        query: max(nightmend_backlog_jobs{namespace="{{ $.Release.Namespace }}"})
        threshold: {{ .jobsPerWorker | quote }}
        # A missing figure is not an empty queue.
        ignoreNullValues: "false"
{{- end }}
{{- end }}
