{{- range $stage, $own := .Values.workers }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tagmill.metadata" (dict "root" $ "suffix" $stage) | nindent 2 }}
spec:
  {{- if not $.Values.keda.enabled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "tagmill.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $stage }}-worker
  template:
    {{- $command := list (print "tagmill-" $stage) "--listen" "0.0.0.0:9464" }}
    {{- $pod := dict "root" $ "component" (print $stage "-worker") "command" $command "own" $own "isWorker" true }}
    {{- include "tagmill.pod" $pod | nindent 4 }}
{{- end }}
