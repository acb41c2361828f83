{{- define "tagmill.name" -}}
{{ .Release.Name }}{{ if not (contains "tagmill" .Release.Name) }}-tagmill{{ end }}
{{- end }}

{{- define "tagmill.serviceAccount" -}}
{{- $account := .Values.serviceAccount -}}
{{ $account.name | default ($account.create | ternary (include "tagmill.name" .) "default") }}
{{- end }}

{{- define "tagmill.selector" -}}
app.kubernetes.io/name: tagmill
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes root, and optionally the name's suffix and more labels. */}}
{{- define "tagmill.metadata" -}}
name: {{ list (include "tagmill.name" .root) .suffix | compact | join "-" }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "tagmill.labels" . | nindent 2 }}
{{- end }}

{{- define "tagmill.labels" -}}
{{ include "tagmill.selector" .root }}
app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- with .labels }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* Drivers and workers get the same variables, since they must agree on the store, queues and deadlines. */}}
{{- define "tagmill.env" -}}
- name: TAGMILL_QUEUE
  valueFrom:
    secretKeyRef: {name: {{ .queue.secret | quote }}, key: url}
{{- $variables := dict
  "TAGMILL_STORE" .store
  "TAGMILL_QUEUE_PREFIX" .queue.prefix
  "TAGMILL_TASK_DEADLINE" (printf "%ds" (int .taskDeadlineSeconds))
  "AWS_REGION" .s3.region
  "AWS_ENDPOINT_URL" .s3.endpoint
  "HF_HOME" "/tmp/huggingface"
  "HF_HUB_OFFLINE" (.offline | ternary "1" "") }}
{{- range $name, $value := .settings }}
{{- $_ := set $variables (print "TAGMILL_" (upper $name)) (toJson $value | trimAll "\"") }}
{{- end }}
{{- range .env }}
{{- $_ := unset $variables .name }}
{{- end }}
{{- range $name, $value := $variables }}
{{- if $value }}
- {name: {{ $name }}, value: {{ quote $value }}}
{{- end }}
{{- end }}
{{- with .env }}
{{ toYaml . }}
{{- end }}
{{- end }}
