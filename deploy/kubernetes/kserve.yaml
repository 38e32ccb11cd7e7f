# For a cluster that runs KServe in its Knative mode. Knative keeps the old revision until the new
# one is ready, so an update needs a spare GPU. kserve-standard.yaml needs none.
apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: foveate
spec:
  supportedModelFormats: [{name: foveate}]
  protocolVersions: [v2]
  containers:
    - name: kserve-container
      image: foveate:gpu # push the Dockerfile's gpu target to your registry, and name it here
      # Knative routes to one port. For gRPC in place of HTTP: {name: h2c, containerPort: 8001}
      ports: [{containerPort: 8000, protocol: TCP}]
      env:
        - {name: FOVEATE_MODELS, value: /mnt/models} # where KServe puts storageUri
        - {name: FOVEATE_LOG_FORMAT, value: json}
        - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility,video"} # NVDEC needs video
      resources:
        requests: {cpu: "3", memory: 4Gi}
        limits: {cpu: "4", memory: 10Gi, nvidia.com/gpu: 1}
      readinessProbe:
        httpGet: {path: /v2/health/ready, port: 8000}
---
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
    model:
      runtime: foveate
      modelFormat: {name: foveate}
      protocolVersion: v2
      storageUri: pvc://foveate-models/ # a models folder, which may also be at s3:// or gs://
