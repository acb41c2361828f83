{{- with .Values.train }}
{{- if or .labels .model .args }}
{{- $command := list "tagmill" "train" .labels "--model" (required "train.model must name the model" .model) | compact }}
{{ include "tagmill.job" (dict "root" $ "component" "train" "command" (concat $command .args)) }}
{{- end }}
{{- end }}
