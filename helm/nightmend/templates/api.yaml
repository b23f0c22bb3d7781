apiVersion: v1
kind: Service
metadata:
  {{- include "nightmend.metadata" (list . "api") | nindent 2 }}
spec:
  selector:
    {{- include "nightmend.selector" (list . "api") | nindent 4 }}
  ports: [{name: http, port: 8090, targetPort: http}]
{{- with .Values.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "nightmend.metadata" (list $ "api") | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  {{- if .tlsSecret }}
  tls: [{hosts: [{{ .host | quote }}], secretName: {{ .tlsSecret | quote }}}]
  {{- end }}
  rules:
    - host: {{ required "ingress.enabled needs ingress.host" .host | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "nightmend.name" $ }}-api, port: {name: http}}
{{- end }}
{{- end }}
