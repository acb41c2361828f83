{{- with .Values.monitoring }}
{{- if .rules }}
{{- $name := include "tagmill.name" $ }}
{{- $namespace := printf "namespace=%q" $.Release.Namespace }}
{{- $workers := printf "%s, pod=~\"%s-(%s)-.*\"" $namespace $name (keys $.Values.workers | sortAlpha | join "|") }}
{{- $vhost := empty .vhost | ternary "" (printf ", vhost=%q" .vhost) }}
{{- $dead := printf "rabbitmq_detailed_queue_messages{queue=\"%s.dead\"%s}" $.Values.queue.prefix $vhost }}
{{- $queues := printf "queue=~\"%s[.](%s)\"%s" $.Values.queue.prefix (keys $.Values.workers | sortAlpha | join "|") $vhost }}
{{- $labels := dict "severity" "warning" "namespace" $.Release.Namespace | toJson }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "tagmill.metadata" (dict "root" $ "labels" .labels) | nindent 2 }}
spec:
  groups:
    - name: {{ $name }}
      rules:
        # The broker also sees the tasks whose workers crashed, or were scaled away before a scrape.
        - alert: TagmillDeadLetters
          expr: |
            max({{ $dead }}) - min(min_over_time({{ $dead }}[1h])) > 0
            or sum(increase(tagmill_dead_letters_total{ {{- $workers -}} }[1h])) > 0
          labels: {{ $labels }}
          annotations:
            summary: Tasks failed their last attempt in the past hour. See `tagmill failed`, then `tagmill replay`.
        - alert: TagmillQueueHasNoWorker
          expr: |
            max by (vhost, queue) (rabbitmq_detailed_queue_messages{ {{- $queues -}} }) > 0
            unless max by (vhost, queue) (rabbitmq_detailed_queue_consumers{ {{- $queues -}} }) > 0
          for: {{ .noWorkerMinutes }}m
          labels: {{ $labels }}
          annotations:
            summary: Tasks wait in {{ "{{ $labels.queue }}" }} and no worker takes them. Look at its ScaledObject and pods.
        - alert: TagmillBrokerNotScraped
          expr: absent(max({{ $dead }}))
          for: 1h
          labels: {{ $labels }}
          annotations:
            summary: RabbitMQ's /metrics/detailed is not scraped, so the alerts on queues cannot fire.
        {{- range $job, $own := $.Values.annotate }}
        {{- $cronJob := printf "{%s, cronjob=\"%s-annotate-%s\"}" $namespace $name $job }}
        {{- $labels := dict "severity" "warning" "namespace" $.Release.Namespace "tagmill_job" $job | toJson }}
        - alert: TagmillRunStalled
          expr: |
            max(kube_cronjob_status_active{{ $cronJob }}) > 0
            unless sum(increase(tagmill_tasks_total{ {{- $workers }}, outcome=~"done|skipped"}[5m])) > 0
          for: {{ $.Values.monitoring.stalledMinutes }}m
          labels: {{ $labels }}
          annotations:
            summary: A run is active, but the workers finish no task. See `tagmill status {{ $job }}`.
        # A job that has never succeeded counts from its creation, and one that is not scraped fires too.
        - alert: TagmillNoRecentSuccess
          expr: |
            (
              time() - (
                max(kube_cronjob_status_last_successful_time{{ $cronJob }})
                or max(kube_cronjob_created{{ $cronJob }})
                or vector(0)
              ) > {{ $own.alertAfterHours | default 36 }} * 3600
            ) unless max(kube_cronjob_spec_suspend{{ $cronJob }}) == 1
          for: 15m
          labels: {{ $labels }}
          annotations:
            summary: No run has succeeded lately, or kube-state-metrics does not say so. See `tagmill status {{ $job }}`.
        {{- end }}
{{- end }}
{{- end }}
