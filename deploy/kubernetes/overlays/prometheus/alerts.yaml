# The rules of deploy/monitoring/alerts.yml, which Kustomize can't include. A test keeps them equal.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: foveate
spec:
  groups:
    - name: foveate
      rules:
        - alert: FoveateDown
          # With no pod there is nothing to scrape, and so no `up` that could be 0.
          expr: up{job="foveate"} == 0 or absent(up{job="foveate"})
          for: 2m
          labels: {severity: page}
          annotations: {summary: '{{ or $labels.instance "foveate" }} does not answer.'}

        - alert: FoveateModelNotReady
          expr: foveate_model_ready == 0
          for: 25m # longer than a first build
          labels: {severity: page}
          annotations: {summary: "{{ $labels.model }} is not ready. GET /models says why."}

        - alert: FoveateErrors
          expr: >
            sum by (instance) (rate(foveate_requests_total{status=~"5..", route!~".*ready.*"}[5m]))
            / sum by (instance) (rate(foveate_requests_total{route!~".*ready.*"}[5m])) > 0.05
          for: 5m
          labels: {severity: page}
          annotations: {summary: "More than 5% of requests get a 5xx."}

        - alert: FoveateSlow
          expr: >
            histogram_quantile(0.99, sum by (instance, le)
            (rate(foveate_request_duration_seconds_bucket{route="/classify"}[5m]))) > 1
          for: 10m
          labels: {severity: ticket}
          annotations: {summary: "The p99 of /classify is above a second."}

        - alert: FoveateWorkerRestarts
          expr: increase(foveate_worker_restarts_total[15m]) > 2
          labels: {severity: ticket}
          annotations: {summary: "Workers keep being replaced. The log has the cause."}

        - alert: FoveateFrontEndRestarts
          expr: increase(foveate_front_end_restarts_total[15m]) > 2
          labels: {severity: ticket}
          annotations: {summary: "Front ends keep being replaced. The log has the cause."}

        - alert: FoveateFallback
          # TensorRT-RTX always uses its own instance_norm, and a graph's batching never changes.
          expr: foveate_fallback{part!~"instance_norm|batching|batch_sizes"} == 1
          for: 5m
          labels: {severity: ticket}
          annotations: {summary: "A slower {{ $labels.part }} is in use. GET /models says why."}

        - alert: FoveateBatchSizes
          expr: foveate_fallback{part="batch_sizes"} == 1
          for: 1h # longer than a first start takes to build them all
          labels: {severity: ticket}
          annotations: {summary: "{{ $labels.model }} lacks a batch size. GET /models says why."}

        - alert: FoveateGpuMemory
          expr: foveate_gpu_memory_used_bytes / foveate_gpu_memory_total_bytes > 0.95
          for: 10m
          labels: {severity: ticket}
          annotations: {summary: "{{ $labels.device }} is nearly full."}

    # Each version's last half hour is held against the whole model's day before it.
    - name: foveate-answers
      interval: 1m
      rules:
        - record: foveate:labels:recent
          expr: sum by (model, version, label) (increase(foveate_predictions_total[30m]))
        - record: foveate:labels:usual
          expr: sum by (model, label) (increase(foveate_predictions_total[1d] offset 30m))
        - record: foveate:label_share:recent
          # Fewer than 500 answers say too little.
          expr: >
            foveate:labels:recent / ignoring (label) group_left ()
            (sum without (label) (foveate:labels:recent) >= 500)
        - record: foveate:label_share:usual
          expr: >
            foveate:labels:usual / ignoring (label) group_left ()
            (sum without (label) (foveate:labels:usual) >= 500)

        - alert: FoveateAnswersHidden
          # The two alerts after this one would otherwise stay silent for ever.
          expr: >
            sum by (instance) (foveate_requests_total{route=~"/classify.*", status="200"}) > 0
            unless on (instance) foveate_predictions_total
          for: 15m
          labels: {severity: ticket}
          annotations: {summary: "{{ $labels.instance }} hides its labels. Give Prometheus an API key."}

        - alert: FoveateLabelShift
          # The share of the answers that have moved to another label, or to a new one.
          expr: >
            sum by (model, version) (clamp_min(
            foveate:label_share:recent - ignoring (version) group_left () foveate:label_share:usual
            or foveate:label_share:recent, 0)) > 0.4
            and on (model) foveate:label_share:usual
          for: 10m
          labels: {severity: ticket}
          annotations:
            summary: "Version {{ $labels.version }} of {{ $labels.model }} gives other labels than usual."

        - alert: FoveateScoreFall
          expr: >
            sum by (model, version) (increase(foveate_best_score_sum[30m]))
            / (sum by (model, version) (increase(foveate_best_score_count[30m])) >= 500)
            < ignoring (version) group_left ()
            0.8 * sum by (model) (increase(foveate_best_score_sum[1d] offset 30m))
            / (sum by (model) (increase(foveate_best_score_count[1d] offset 30m)) >= 500)
          for: 10m
          labels: {severity: ticket}
          annotations:
            summary: "Version {{ $labels.version }} of {{ $labels.model }} is less sure than usual."

        - alert: FoveateTrialDisagrees
          expr: >
            sum by (model, version) (increase(foveate_shadow_comparisons_total{agrees="false"}[30m]))
            / (sum by (model, version) (increase(foveate_shadow_comparisons_total[30m])) >= 100) > 0.1
            and on (model, version) foveate_trial_percent{kind="shadow"} > 0
          for: 5m
          labels: {severity: ticket}
          annotations:
            summary: "Version {{ $labels.version }} of {{ $labels.model }} often disagrees in shadow."

        - alert: FoveateTrialErrors
          # A shadow's runs that succeed are counted as comparisons.
          expr: >
            sum by (model, version) (rate(foveate_model_requests_total{status=~"5.."}[5m]))
            / sum by (model, version) (rate(foveate_model_requests_total[5m])
            or rate(foveate_shadow_comparisons_total[5m])) > 0.05
            and on (model, version) foveate_trial_percent > 0
          for: 5m
          labels: {severity: page}
          annotations:
            summary: "Version {{ $labels.version }} of {{ $labels.model }} fails on trial."
