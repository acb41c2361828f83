{{/* The spec of a Job that runs the driver. Takes what tagmill.pod does, but for own. */}}
{{- define "tagmill.jobSpec" -}}
# The same command resumes where the last pod stopped.
backoffLimit: 2
podFailurePolicy:
  rules:
    - action: Ignore
      onPodConditions: [{type: DisruptionTarget, status: "True"}]
    # Wrong usage, or finished but for some images: another try would end the same way.
    - action: FailJob
      onExitCodes: {operator: In, values: [2, 3]}
template:
  {{- include "tagmill.pod" (set . "own" .root.Values.driver) | nindent 2 }}
{{- end }}

{{/* Also takes suffix, schedule and suspend. */}}
{{- define "tagmill.cronJob" -}}
{{- $name := printf "%s-%s" (include "tagmill.name" .root) .suffix }}
{{- if gt (len $name) 52 }}
{{- fail (printf "the CronJob name %s is over 52 characters; shorten the release's name or the job's" $name) }}
{{- end -}}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "tagmill.metadata" . | nindent 2 }}
spec:
  schedule: {{ quote .schedule }}
  {{- with .root.Values.timeZone }}
  timeZone: {{ quote . }}
  {{- end }}
  suspend: {{ .suspend | default false }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      {{- include "tagmill.jobSpec" . | nindent 6 }}
{{- end }}

{{/* A Job's spec cannot be changed, so each spec gets a name of its own. */}}
{{- define "tagmill.job" -}}
{{- $spec := include "tagmill.jobSpec" . -}}
apiVersion: batch/v1
kind: Job
metadata:
  {{- $suffix := printf "%s-%s" .component (sha256sum $spec | trunc 8) }}
  {{- $labels := dict "app.kubernetes.io/component" .component }}
  {{- include "tagmill.metadata" (dict "root" .root "suffix" $suffix "labels" $labels) | nindent 2 }}
spec:
  {{- $spec | nindent 2 }}
{{- end }}
