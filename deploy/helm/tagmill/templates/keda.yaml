{{- if .Values.keda.enabled }}
{{- $name := include "tagmill.name" . }}
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  {{- include "tagmill.metadata" (dict "root" .) | nindent 2 }}
spec:
  secretTargetRef:
    - {parameter: host, name: {{ quote .Values.queue.secret }}, key: managementUrl}
{{- range $stage, $own := .Values.workers }}
{{- if gt (int $own.minReplicas) (int $own.maxReplicas) }}
{{- fail (printf "workers.%s.minReplicas is above its maxReplicas" $stage) }}
{{- end }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "tagmill.metadata" (dict "root" $ "suffix" $stage) | nindent 2 }}
spec:
  scaleTargetRef:
    name: {{ $name }}-{{ $stage }}
  minReplicaCount: {{ $own.minReplicas }}
  maxReplicaCount: {{ $own.maxReplicas }}
  pollingInterval: {{ $.Values.keda.pollingSeconds }}
  cooldownPeriod: {{ $.Values.keda.cooldownSeconds }}
  # A new Deployment's one worker declares the queue that KEDA asks about.
  initialCooldownPeriod: {{ $.Values.keda.cooldownSeconds }}
  triggers:
    - type: rabbitmq
      authenticationRef:
        name: {{ $name }}
      metadata:
        # Over AMQP, KEDA cannot see the tasks in hand, and would scale busy workers to zero.
        protocol: http
        excludeUnacknowledged: "false"
        queueName: "{{ $.Values.queue.prefix }}.{{ $stage }}"
        mode: QueueLength
        value: {{ quote $.Values.keda.tasksPerWorker }}
{{- end }}
{{- end }}
