{{- range $role, $most := dict "api" 1 "scheduler" 1 "worker" "25%" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "nightmend.metadata" (list $ $role) | nindent 2 }}
spec:
  maxUnavailable: {{ $most }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "nightmend.selector" (list $ $role) | nindent 6 }}
{{- end }}
