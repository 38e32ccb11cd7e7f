rule_files: [../../deploy/monitoring/alerts.yml]

tests:
  - name: each quick alert fires for the sick instance, and none for the well one
    interval: 1m
    input_series:
      - {series: 'up{job="foveate", instance="sick"}', values: 0x30}
      - {series: 'up{job="foveate", instance="well"}', values: 1x30}
      - {series: 'foveate_model_ready{instance="sick", model="m"}', values: 0x30}
      - {series: 'foveate_model_ready{instance="well", model="m"}', values: 0x18 1x12}
      - {series: 'foveate_requests_total{instance="sick", route="/classify", status="200"}', values: 0+90x30}
      - {series: 'foveate_requests_total{instance="sick", route="/classify", status="503"}', values: 0+10x30}
      - {series: 'foveate_requests_total{instance="well", route="/classify", status="415"}', values: 0+90x30}
      - {series: 'foveate_requests_total{instance="well", route="/readyz", status="503"}', values: 0+10x30}
      - {series: 'foveate_request_duration_seconds_bucket{instance="sick", route="/classify", le="1"}', values: 0+90x30}
      - {series: 'foveate_request_duration_seconds_bucket{instance="sick", route="/classify", le="5"}', values: 0+100x30}
      - {series: 'foveate_request_duration_seconds_bucket{instance="sick", route="/classify", le="+Inf"}', values: 0+100x30}
      - {series: 'foveate_request_duration_seconds_bucket{instance="well", route="/classify", le="1"}', values: 0+100x30}
      - {series: 'foveate_request_duration_seconds_bucket{instance="well", route="/classify", le="+Inf"}', values: 0+100x30}
      - {series: 'foveate_predictions_total{instance="sick", label="cat"}', values: 1x30}
      - {series: 'foveate_worker_restarts_total{instance="sick"}', values: 0+1x30}
      - {series: 'foveate_worker_restarts_total{instance="well"}', values: 0x20 1x10}
      - {series: 'foveate_front_end_restarts_total{instance="sick"}', values: 0+1x30}
      - {series: 'foveate_fallback{instance="well", part="batch_sizes"}', values: 1x30}
      - {series: 'foveate_fallback{instance="sick", part="decoder"}', values: 1x30}
      - {series: 'foveate_fallback{instance="well", part="instance_norm"}', values: 1x30}
      - {series: 'foveate_fallback{instance="well", part="batching"}', values: 1x30}
      - {series: 'foveate_gpu_memory_used_bytes{instance="sick"}', values: 99x30}
      - {series: 'foveate_gpu_memory_used_bytes{instance="well"}', values: 50x30}
      - {series: 'foveate_gpu_memory_total_bytes{instance="sick"}', values: 100x30}
      - {series: 'foveate_gpu_memory_total_bytes{instance="well"}', values: 100x30}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: '{instance="sick"}', value: 8}]
      - expr: count_over_time(ALERTS{alertstate="firing", instance="well"}[30m])
        eval_time: 30m
        exp_samples: []

  - name: a batch size that is still missing after an hour
    interval: 1m
    input_series:
      - {series: 'up{job="foveate"}', values: 1x70}
      - {series: 'foveate_fallback{part="batch_sizes"}', values: 1x70}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples: [{labels: '{alertname="FoveateBatchSizes"}', value: 1}]

  - name: the last pod has gone, and with it the target
    interval: 1m
    input_series:
      - {series: 'up{job="foveate", instance="pod"}', values: 1x5 stale}
    alert_rule_test:
      - {alertname: FoveateDown, eval_time: 7m}
      - alertname: FoveateDown
        eval_time: 9m
        exp_alerts:
          - exp_labels: {job: foveate, severity: page}
            exp_annotations: {summary: foveate does not answer.}

  - name: a scrape that lacks a key
    interval: 1m
    input_series:
      - {series: 'foveate_requests_total{instance="closed", route="/classify", status="200"}', values: 1+1x20}
      - {series: 'foveate_requests_total{instance="vectors", route="/embed", status="200"}', values: 1+1x20}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="FoveateAnswersHidden", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{instance="closed"}', value: 1}]
