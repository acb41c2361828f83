# promtool's unit tests, for the rules that values/full.yaml renders. A check with no exp_alerts expects none.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: a new dead letter fires for an hour, and old ones do not
    interval: 1m
    input_series:
      - {series: 'rabbitmq_detailed_queue_messages{vhost="/", queue="tagmill.dead"}', values: 3+0x70 4+0x90}
      - {series: 'rabbitmq_detailed_queue_messages{vhost="other", queue="tagmill.dead"}', values: 0+1x160}
    alert_rule_test:
      - {eval_time: 65m, alertname: TagmillDeadLetters}
      - {eval_time: 65m, alertname: TagmillBrokerNotScraped}
      - eval_time: 72m
        alertname: TagmillDeadLetters
        exp_alerts: &one [{exp_labels: {severity: warning, namespace: photos}}]
      - {eval_time: 140m, alertname: TagmillDeadLetters}

  - name: without the broker's metrics, a worker's count of dead letters still fires
    interval: 1m
    input_series:
      - {series: 'tagmill_dead_letters_total{namespace="photos", pod="mill-tagmill-match-1"}', values: 0+0x10 1+0x60}
    alert_rule_test:
      - {eval_time: 9m, alertname: TagmillDeadLetters}
      - {eval_time: 12m, alertname: TagmillDeadLetters, exp_alerts: *one}
      - {eval_time: 65m, alertname: TagmillBrokerNotScraped, exp_alerts: *one}

  - name: only tasks that wait long with no worker fire
    interval: 1m
    input_series:
      - {series: 'rabbitmq_detailed_queue_messages{vhost="/", queue="tagmill.extract"}', values: 6+0x30}
      - {series: 'rabbitmq_detailed_queue_consumers{vhost="/", queue="tagmill.extract"}', values: 0+0x30}
      - {series: 'rabbitmq_detailed_queue_messages{vhost="/", queue="tagmill.match"}', values: 6+0x30}
      - {series: 'rabbitmq_detailed_queue_consumers{vhost="/", queue="tagmill.match"}', values: 0+0x4 1+0x25}
      - {series: 'rabbitmq_detailed_queue_messages{vhost="/", queue="tagmill.train"}', values: 0+0x30}
      - {series: 'rabbitmq_detailed_queue_messages{vhost="/", queue="tagmill.dead"}', values: 6+0x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: TagmillQueueHasNoWorker}
      - eval_time: 20m
        alertname: TagmillQueueHasNoWorker
        exp_alerts: [{exp_labels: {severity: warning, namespace: photos, vhost: /, queue: tagmill.extract}}]

  - name: a run stalls when tasks are only retried, and no longer once it has ended
    interval: 1m
    input_series:
      - {series: 'kube_cronjob_status_active{namespace="photos", cronjob="mill-tagmill-annotate-nightly"}', values: 1+0x100 0+0x20}
      - {series: 'tagmill_tasks_total{namespace="photos", pod="mill-tagmill-extract-1", outcome="done"}', values: 0+1x50 50+0x70}
      - {series: 'tagmill_tasks_total{namespace="photos", pod="mill-tagmill-extract-1", outcome="retried"}', values: 0+1x120}
    alert_rule_test:
      - {eval_time: 70m, alertname: TagmillRunStalled}
      - eval_time: 90m
        alertname: TagmillRunStalled
        exp_alerts: &nightly [{exp_labels: {severity: warning, namespace: photos, tagmill_job: nightly}}]
      - {eval_time: 110m, alertname: TagmillRunStalled}

  - name: a job is late two hours after its creation or its last success, unless it is suspended
    interval: 5m
    input_series:
      - {series: 'kube_cronjob_created{namespace="photos", cronjob="mill-tagmill-annotate-nightly"}', values: 3600+0x100}
      - {series: 'kube_cronjob_status_last_successful_time{namespace="photos", cronjob="mill-tagmill-annotate-nightly"}', values: _x48 14400+0x52}
      - {series: 'kube_cronjob_spec_suspend{namespace="photos", cronjob="mill-tagmill-annotate-nightly"}', values: 0+0x84 1+0x15}
    alert_rule_test:
      - {eval_time: 170m, alertname: TagmillNoRecentSuccess}
      - {eval_time: 200m, alertname: TagmillNoRecentSuccess, exp_alerts: *nightly}
      - {eval_time: 350m, alertname: TagmillNoRecentSuccess}
      - {eval_time: 380m, alertname: TagmillNoRecentSuccess, exp_alerts: *nightly}
      - {eval_time: 430m, alertname: TagmillNoRecentSuccess}

  - name: a job that is not scraped is late too
    interval: 5m
    alert_rule_test:
      - {eval_time: 140m, alertname: TagmillNoRecentSuccess, exp_alerts: *nightly}
