groups:
  - name: foveate
    rules:
      - alert: FoveateDown
        expr: up{job="foveate"} == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.instance }} does not answer."}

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
        # Not instance_norm: TensorRT-RTX always uses its own.
        expr: foveate_fallback{part!~"instance_norm|batch_sizes"} == 1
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
