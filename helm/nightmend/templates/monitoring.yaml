{{- define "nightmend.monitored" -}}
{{- include "nightmend.metadata" (list . "") }}
{{- range $name, $value := .Values.monitoring.labels }}
  {{ $name }}: {{ $value | quote }}
{{- end }}
{{- end -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "nightmend.metadata" (list . "metrics") | nindent 2 }}
spec:
  clusterIP: None
  # A pod that is not ready has the most to tell.
  publishNotReadyAddresses: true
  selector:
    {{- include "nightmend.selector" (list . "") | nindent 4 }}
  ports: [{name: metrics, port: 9090, targetPort: metrics}]
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "nightmend.monitored" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "nightmend.selector" (list . "metrics") | nindent 6 }}
  endpoints: [{port: metrics, interval: 15s}]
{{- end }}
{{- if .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "nightmend.monitored" . | nindent 2 }}
spec:
  {{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboards }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "nightmend.metadata" (list . "dashboards") | nindent 2 }}
    grafana_dashboard: "1"
data:
  {{- (.Files.Glob "dashboards/*.json").AsConfig | nindent 2 }}
{{- end }}
