{{- define "nightmend.name" -}}
{{- ternary .Release.Name (printf "%s-nightmend" .Release.Name) (contains "nightmend" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{/* These take the root and a role, or "" for every role. */}}
{{- define "nightmend.selector" -}}
app.kubernetes.io/name: nightmend
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end -}}

{{- define "nightmend.metadata" -}}
{{- $ := first . -}}
name: {{ list (include "nightmend.name" $) (last .) | compact | join "-" }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "nightmend.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $.Release.Service }}
{{- end -}}

{{- define "nightmend.pod" -}}
automountServiceAccountToken: false
# A service's variables would begin with NIGHTMEND_, as settings do.
enableServiceLinks: false
{{- with .Values.images.pullSecret }}
imagePullSecrets: [{name: {{ . | quote }}}]
{{- end }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
{{- end -}}

{{- define "nightmend.restricted" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end -}}

{{- define "nightmend.mounts" -}}
- {name: home, mountPath: /var/lib/nightmend}
- {name: tmp, mountPath: /tmp}
{{- end -}}

{{/* Takes the root and the settings that the chart decides itself. */}}
{{- define "nightmend.env" -}}
{{- $ := first . -}}
{{- range list "database" "broker" "redis" }}
{{- if dig . "url" "" $.Values.settings }}
{{- fail (printf "settings.%s.url may hold a password; put it in existingSecret as %s-url" . .) }}
{{- end }}
- name: NIGHTMEND_{{ upper . }}_URL
  valueFrom:
    secretKeyRef: {name: {{ $.Values.existingSecret | quote }}, key: {{ . }}-url, optional: {{ ne . "database" }}}
{{- end }}
{{- range $section, $keys := mergeOverwrite (deepCopy $.Values.settings) (last .) }}
{{- range $key, $value := $keys }}
- name: {{ printf "NIGHTMEND_%s_%s" $section $key | upper }}
  value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}
{{- end }}
{{- end }}
{{- end -}}
