rule_files: [../../docker/rules.yml]
evaluation_interval: 1m

tests:
  - name: a stream's first alarm pages once, through two replicas and a failed scrape, and then ends
    interval: 1m
    input_series:
      - series: henka_alarm_raised_timestamp_seconds{job="henka-streams", instance="a", stream="db", id="1", severity="warning", summary="level rose", link="http://henka/1"}
        values: _x10 600x4 stale _x1 600x7 stale
      - series: henka_alarm_raised_timestamp_seconds{job="henka-streams", instance="b", stream="db", id="1", severity="warning", summary="level rose", link="http://henka/1"}
        values: _x10 600x4 stale
    alert_rule_test:
      - {eval_time: 9m, alertname: HenkaChange}
      - eval_time: 10m
        alertname: HenkaChange
        exp_alerts: &change
          - exp_labels: {severity: warning, stream: db, id: "1", summary: level rose, link: "http://henka/1"}
            exp_annotations: {summary: "db: level rose", link: "http://henka/1"}
      - {eval_time: 16m, alertname: HenkaChange, exp_alerts: *change}
      - {eval_time: 31m, alertname: HenkaChange}

  - name: an info alarm pages only once a revision has made it notable, and with that severity
    interval: 1m
    input_series:
      - series: henka_alarm_raised_timestamp_seconds{stream="db", id="1", severity="info", summary="level rose", link="http://henka/1"}
        values: 0x9 stale
      - series: henka_alarm_raised_timestamp_seconds{stream="db", id="1", severity="critical", summary="level rose", link="http://henka/1"}
        values: _x10 600x14 stale
    alert_rule_test:
      - {eval_time: 9m, alertname: HenkaChange}
      - eval_time: 10m
        alertname: HenkaChange
        exp_alerts:
          - exp_labels: {severity: critical, stream: db, id: "1", summary: level rose, link: "http://henka/1"}
            exp_annotations: {summary: "db: level rose", link: "http://henka/1"}

  - name: each fault of Henka's own pages once it has lasted
    interval: 1m
    input_series:
      - {series: 'up{job="henka", instance="a"}', values: 1x9 0x50}
      - {series: 'up{job="other", instance="b"}', values: 0x60}
      - {series: 'henka_store_up{instance="a"}', values: 1x9 0x50}
      - {series: 'henka_alarms_omitted{instance="a"}', values: 900x60}
      - {series: 'henka_notable_alarms_omitted{instance="a"}', values: 0x9 7x50}
      - {series: 'henka_http_requests_total{instance="a", status="200"}', values: 0+90x60}
      - {series: 'henka_http_requests_total{instance="a", status="503"}', values: 0x9 10+10x50}
      - {series: 'henka_remote_write_skipped_samples_total{instance="a", reason="late"}', values: 0x9 1+1x50}
      - {series: 'henka_remote_write_skipped_samples_total{instance="a", reason="stale"}', values: 0+1x60}
      - {series: 'henka_webhook_lag_seconds{instance="a", webhook="ops"}', values: 0x9 60+60x50}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing", alertname!="HenkaChangeStorm"})', eval_time: 11m}
    alert_rule_test:
      - {eval_time: 9m, alertname: HenkaChangeStorm}
      - eval_time: 10m
        alertname: HenkaChangeStorm
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: 7 notable alarms have no alert of their own}
      - eval_time: 12m
        alertname: HenkaDown
        exp_alerts:
          - exp_labels: {severity: critical, job: henka, instance: a}
            exp_annotations: {summary: Prometheus cannot scrape henka at a}
      - eval_time: 12m
        alertname: HenkaStoreUnavailable
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: The store of a is away or full}
      - eval_time: 30m
        alertname: HenkaFailingRequests
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: a fails 10% of its requests}
      - eval_time: 45m
        alertname: HenkaRefusingSamples
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, reason: late}
            exp_annotations: {summary: a keeps refusing late samples}
      - eval_time: 20m
        alertname: HenkaWebhookBehind
        exp_alerts:
          - exp_labels: {severity: critical, webhook: ops}
            exp_annotations: {summary: Webhook ops is 11m 0s behind}
