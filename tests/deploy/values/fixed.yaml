image: {repository: registry.example.com/tagmill}
store: s3://my-bucket/tagmill
queue: {secret: rabbit, prefix: archive}
keda: {enabled: false}
gc: {enabled: false}
serviceAccount: {annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/tagmill"}}
env: [{name: HF_HOME, value: /tmp/hub}]
workers:
  extract:
    replicas: 8
    nodeSelector: {pool: spot}
    tolerations: [{key: spot, operator: Exists}]
annotate:
  all: {schedule: "0 2 * * *", images: "s3://photos/all", output: "s3://meta/tags/", maxFailedPercent: 0}
