{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "tagmill.metadata" (dict "root" . "labels" $monitoring.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "tagmill.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - {port: metrics, path: /metrics, interval: 15s}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- $labels := mergeOverwrite (dict "grafana_dashboard" "1") $monitoring.labels }}
  {{- include "tagmill.metadata" (dict "root" . "suffix" "dashboard" "labels" $labels) | nindent 2 }}
{{- $dashboard := .Files.Get "files/dashboard.json" | fromJson }}
{{- $own := dict "namespace" .Release.Namespace "prefix" .Values.queue.prefix }}
{{- range $dashboard.templating.list }}
{{- $_ := set . "query" (get $own .name | default .query) }}
{{- end }}
{{- $_ := set $dashboard "title" (printf "%s in %s" (include "tagmill.name" .) .Release.Namespace) }}
data:
  {{ .Release.Namespace }}-{{ include "tagmill.name" . }}.json: {{ toJson $dashboard | quote }}
{{- end }}
