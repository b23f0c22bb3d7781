{{- if .Values.networkPolicy.enabled }}
{{- range $role := list "api" "scheduler" "worker" "migrate" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "nightmend.metadata" (list $ $role) | nindent 2 }}
  {{- if eq $role "migrate" }}
  # Ahead of the migration, which a namespace that denies by default would cut off from the database.
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
  {{- end }}
spec:
  podSelector:
    matchLabels:
      {{- include "nightmend.selector" (list $ $role) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: {{ toJson $.Values.networkPolicy.metricsFrom }}
      ports: [{port: 9090}]
    {{- if eq $role "api" }}
    - from: {{ toJson $.Values.networkPolicy.apiFrom }}
      ports: [{port: 8090}]
    {{- end }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- range (index $.Values ($role | replace "migrate" "scheduler")).egress }}
    - {{ toJson . }}
    {{- else }}
    # Anywhere but the link-local range, where clouds serve a node's credentials.
    - to:
        - namespaceSelector: {}
        - ipBlock: {cidr: 0.0.0.0/0, except: [169.254.0.0/16]}
    {{- end }}
{{- end }}
{{- end }}
