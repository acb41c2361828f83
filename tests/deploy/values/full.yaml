image: {repository: registry.example.com/tagmill, tag: "1", pullSecrets: [{name: registry}]}
store: s3://my-bucket/tagmill
s3: {secret: tagmill-s3, region: us-east-1, endpoint: "https://s3.example.com"}
offline: true
taskDeadlineSeconds: 120
settings: {cache_mb: 256, lease: 20s, instance_credentials: false}
timeZone: Europe/Paris
volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
volumeMounts: [{name: data, mountPath: /data, readOnly: true}]
podSecurityContext: {supplementalGroups: [1000]}
podLabels: {team: archive}
podAnnotations: {example.com/owner: archive}
annotate:
  nightly: {schedule: "0 2 * * *", images: /data/photos, output: "s3://meta/tags.jsonl", model: colours}
  words:
    schedule: "@weekly"
    images: /data/photos
    output: s3://meta/words/
    words: [cat, "it's \"café\": #1"]
    maxFailedPercent: 0.5
    args: [--dry-run]
    suspend: true
train: {labels: /data/labelled, model: colours, args: [--preset, classic, --labels-from, folders]}
importModel: {file: /data/model.tagmill}
monitoring: {podMonitor: true, rules: true, dashboard: true, vhost: /, labels: {release: prometheus}}
