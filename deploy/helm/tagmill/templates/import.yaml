{{- with .Values.importModel.file }}
{{ include "tagmill.job" (dict "root" $ "component" "import" "command" (list "tagmill" "model" "import" .)) }}
{{- end }}
