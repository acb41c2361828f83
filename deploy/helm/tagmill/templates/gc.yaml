{{- if .Values.gc.enabled }}
{{- $command := list "tagmill" "gc" "--keep" (toJson .Values.gc.keep) }}
{{ include "tagmill.cronJob" (dict "root" . "component" "gc" "suffix" "gc" "schedule" .Values.gc.schedule "command" $command) }}
{{- end }}
