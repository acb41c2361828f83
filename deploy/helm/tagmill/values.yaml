# docs/kubernetes.md goes from nothing to a nightly job. image.repository and store have no default.

image:
  # Where you pushed the image that deploy/Dockerfile builds.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# s3://bucket/prefix, for models, features and runs.
store: ""

queue:
  # An existing Secret. `url` is amqp(s)://user:password@host:5672/vhost. KEDA also needs `managementUrl`,
  # which is http(s)://user:password@host:15672/vhost.
  secret: tagmill-queue
  prefix: tagmill

s3:
  # An existing Secret whose keys are variables, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  # Leave it empty to use workload identity.
  secret: ""
  region: ""
  # For a server other than Amazon's.
  endpoint: ""

serviceAccount:
  create: true
  # The release's name if empty.
  name: ""
  # For workload identity, such as eks.amazonaws.com/role-arn.
  annotations: {}

# Never ask the model hub for an encoder.
offline: false

# The longest that one attempt at a task may take. A worker's grace period is 30 seconds longer.
taskDeadlineSeconds: 600

# Other settings of docs/operations.md, for every pod. For example `cache_mb: 1024`.
settings: {}

# For every pod, in Kubernetes' own form. So a source folder has the same path on the driver and the workers.
env: []
volumes: []
volumeMounts: []
podAnnotations: {}
podLabels: {}
# Laid over the restricted defaults. For example `supplementalGroups: [1000]`, to read a shared folder.
podSecurityContext: {}

keda:
  # With false, each worker has a fixed number of `replicas`.
  enabled: true
  pollingSeconds: 10
  # How long a queue stays empty before its last worker goes.
  cooldownSeconds: 300
  # A driver queues six tasks for each worker, so any target below six makes the workers multiply.
  tasksPerWorker: 2

# A worker computes on as many threads as its CPU limit. Each also takes nodeSelector, tolerations and affinity.
workers:
  extract:
    replicas: 2
    minReplicas: 0
    maxReplicas: 20
    resources:
      requests: {cpu: 2, memory: 1Gi}
      limits: {cpu: 2, memory: 3Gi}
  train:
    replicas: 1
    minReplicas: 0
    maxReplicas: 4
    resources:
      requests: {cpu: 500m, memory: 512Mi}
      limits: {cpu: 2, memory: 2Gi}
  retrieve:
    replicas: 1
    minReplicas: 0
    maxReplicas: 2
    resources:
      requests: {cpu: 100m, memory: 256Mi}
      limits: {cpu: 2, memory: 2Gi}
  match:
    replicas: 1
    minReplicas: 0
    maxReplicas: 4
    resources:
      requests: {cpu: 250m, memory: 256Mi}
      limits: {cpu: 2, memory: 2Gi}
  refine:
    replicas: 1
    minReplicas: 0
    maxReplicas: 4
    resources:
      requests: {cpu: 250m, memory: 256Mi}
      limits: {cpu: 2, memory: 2Gi}

# The pod of every Job and CronJob. It also takes nodeSelector, tolerations and affinity.
driver:
  resources:
    # The disk holds an encoder's download, and a large listing while it is sorted.
    requests: {cpu: 250m, memory: 512Mi, ephemeral-storage: 2Gi}
    limits: {cpu: 2, memory: 2Gi}

# The zone of every schedule, such as Europe/Paris. The cluster's own if empty.
timeZone: ""

# A CronJob for each entry. Its key is also the job's name in `tagmill status` and `tagmill replay`.
annotate: {}
#  nightly:
#    schedule: "0 2 * * *"
#    images: s3://photos/all
#    output: s3://photos-meta/tags.parquet
#    model: pets                # or `words: [cat, dog]`, or neither for the built-in words
#    maxFailedPercent: 5
#    args: [--top, "5"]
#    alertAfterHours: 36        # with no success for this long
#    suspend: false

gc:
  enabled: true
  schedule: "0 14 * * *"
  # Runs to keep of each job.
  keep: 7

# A Job that trains a model, if `model` names one.
train:
  model: ""
  # A label file or a folder, on one of the volumes.
  labels: ""
  args: []

# A Job that imports a model, if `file` names one from `tagmill model export` on one of the volumes.
importModel:
  file: ""

monitoring:
  # These two need the Prometheus Operator.
  podMonitor: false
  rules: false
  # A ConfigMap that Grafana's sidecar picks up.
  dashboard: false
  # For all three, such as `release: kube-prometheus-stack`.
  labels: {}
  # The broker's virtual host, if another one has queues of the same names.
  vhost: ""
  noWorkerMinutes: 15
  stalledMinutes: 30
