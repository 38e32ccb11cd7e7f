# In place of foveate.yaml, on a cluster that runs KServe in its Knative mode.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: foveate
  annotations:
    serving.knative.dev/progress-deadline: 30m # for a first engine build
spec:
  predictor:
    minReplicas: 1
    maxReplicas: 8
    scaleMetric: concurrency
    scaleTarget: 96
    containers:
      - name: kserve-container
        image: foveate:gpu # push the Dockerfile's gpu target to your registry, and name it here
        # Knative routes to one port. For gRPC in place of HTTP: {name: h2c, containerPort: 8001}
        ports: [{containerPort: 8000, protocol: TCP}]
        env:
          - {name: PROTOCOL, value: v2}
          - {name: FOVEATE_PORT, value: "8000"} # a Service named foveate would set it to a URL
          - {name: FOVEATE_LOG_FORMAT, value: json}
        resources:
          requests: {cpu: "14", memory: 8Gi}
          limits: {cpu: "16", memory: 16Gi, nvidia.com/gpu: 1}
        readinessProbe:
          httpGet: {path: /v2/health/ready, port: 8000}
