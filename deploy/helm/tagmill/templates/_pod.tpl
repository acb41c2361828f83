{{/*
Every pod's template. Takes root, component, command, own (the values of this kind of pod), and optionally
isWorker and words (the name of a ConfigMap).
*/}}
{{- define "tagmill.pod" -}}
{{- $values := .root.Values -}}
metadata:
  labels:
    {{- $labels := dict "app.kubernetes.io/component" .component | mergeOverwrite (deepCopy $values.podLabels) }}
    {{- include "tagmill.labels" (dict "root" .root "labels" $labels) | nindent 4 }}
  {{- with $values.podAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  serviceAccountName: {{ include "tagmill.serviceAccount" .root }}
  automountServiceAccountToken: false
  # A Service named tagmill-something would add TAGMILL_* variables, which tagmill refuses.
  enableServiceLinks: false
  {{- if .isWorker }}
  terminationGracePeriodSeconds: {{ add $values.taskDeadlineSeconds 30 }}
  {{- else }}
  restartPolicy: Never
  {{- end }}
  {{- $restricted := dict "runAsNonRoot" true "runAsUser" 65532 "runAsGroup" 65532 "seccompProfile" (dict "type" "RuntimeDefault") }}
  securityContext: {{ mergeOverwrite $restricted $values.podSecurityContext | toJson }}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets: {{ toJson . }}
  {{- end }}
  {{- with pick .own "nodeSelector" "tolerations" "affinity" }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  containers:
    - name: tagmill
      image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default .root.Chart.AppVersion) | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      command: {{ toJson .command }}
      env:
        {{- include "tagmill.env" $values | nindent 8 }}
      {{- with $values.s3.secret }}
      envFrom:
        - secretRef: {name: {{ quote . }}}
      {{- end }}
      {{- if .isWorker }}
      ports:
        - {name: metrics, containerPort: 9464}
      readinessProbe:
        httpGet: {path: /healthz, port: metrics}
        timeoutSeconds: 5
      # Patient, since a busy worker may be throttled, and a restart costs its tasks an attempt.
      livenessProbe:
        httpGet: {path: /healthz, port: metrics}
        timeoutSeconds: 10
        periodSeconds: 20
        failureThreshold: 6
        # Draining would wait for the very task that hangs.
        terminationGracePeriodSeconds: 30
      {{- end }}
      terminationMessagePolicy: FallbackToLogsOnError
      resources: {{ toJson .own.resources }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: tagmill-tmp, mountPath: /tmp}
        {{- if .words }}
        - {name: tagmill-words, mountPath: /etc/tagmill, readOnly: true}
        {{- end }}
        {{- with $values.volumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    - {name: tagmill-tmp, emptyDir: {}}
    {{- with .words }}
    - {name: tagmill-words, configMap: {name: {{ . }}}}
    {{- end }}
    {{- with $values.volumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
