{{- range $name, $job := .Values.annotate }}
{{- $suffix := print "annotate-" $name }}
{{- $cron := dict "root" $ "component" "annotate" "suffix" $suffix "schedule" $job.schedule "suspend" $job.suspend }}
{{- $maxFailed := dig "maxFailedPercent" 5 $job | toString }}
{{- $command := list "tagmill" "annotate" $job.images "--job" $name "--out" $job.output "--max-failed" $maxFailed }}
{{- with $job.model }}
{{- $command = concat $command (list "--model" .) }}
{{- end }}
{{- with $job.words }}
{{- $command = concat $command (list "--words" "/etc/tagmill/words.txt") }}
{{- $_ := set $cron "words" (printf "%s-%s" (include "tagmill.name" $) $suffix) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tagmill.metadata" $cron | nindent 2 }}
data:
  words.txt: {{ join "\n" . | toJson }}
{{- end }}
---
{{ include "tagmill.cronJob" (set $cron "command" (concat $command ($job.args | default list))) }}
{{- end }}
