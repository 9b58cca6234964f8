# These expect the jobs henka, for /metrics, and henka-streams, for /metrics/streams.
groups:
  - name: henka-changes
    rules:
      # Henka lists each alarm for 15 minutes. The window bridges failed scrapes, which would
      # otherwise end the alert and page again. The label severity is the alarm's own. Take away
      # the matcher to be alerted to info alarms too.
      - alert: HenkaChange
        expr: >-
          max without (instance, job)
          (max_over_time(henka_alarm_raised_timestamp_seconds{severity!="info"}[5m]))
        annotations:
          summary: "{{ $labels.stream }}: {{ $labels.summary }}"
          link: "{{ $labels.link }}"
      - alert: HenkaChangeStorm
        expr: max(henka_notable_alarms_omitted) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} notable alarms have no alert of their own"

  - name: henka-health
    rules:
      - alert: HenkaDown
        expr: up{job=~"henka|henka-streams"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "Prometheus cannot scrape {{ $labels.job }} at {{ $labels.instance }}"
      - alert: HenkaStoreUnavailable
        expr: henka_store_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "The store of {{ $labels.instance }} is away or full"
      - alert: HenkaFailingRequests
        expr: >-
          sum by (instance) (rate(henka_http_requests_total{status=~"5.."}[5m]))
          / sum by (instance) (rate(henka_http_requests_total[5m])) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} fails {{ $value | humanizePercentage }} of its requests"
      - alert: HenkaRefusingSamples
        expr: rate(henka_remote_write_skipped_samples_total{reason=~"late|mistimed|invalid"}[5m]) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} keeps refusing {{ $labels.reason }} samples"
      - alert: HenkaQueryFailing
        expr: max by (query) (henka_query_failing) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The query {{ $labels.query }} fails; see GET /v1/queries"
      - alert: HenkaWebhookBehind
        expr: max by (webhook) (henka_webhook_lag_seconds) > 600
        labels:
          severity: critical
        annotations:
          summary: "Webhook {{ $labels.webhook }} is {{ $value | humanizeDuration }} behind"
      - alert: HenkaWebhookRefused
        expr: max by (webhook) (delta(henka_webhook_set_aside[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "Webhook {{ $labels.webhook }} has refused events; see GET /v1/webhooks"
