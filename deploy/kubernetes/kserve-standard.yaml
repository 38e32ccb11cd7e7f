# For a cluster that runs KServe without Knative.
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
      ports:
        - {name: http, containerPort: 8000, protocol: TCP}
        - {name: grpc, containerPort: 8001, protocol: TCP}
      env:
        - {name: FOVEATE_MODELS, value: /mnt/models} # where KServe puts storageUri
        - {name: FOVEATE_LOG_FORMAT, value: json}
        - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility,video"} # NVDEC needs video
      resources:
        requests: {cpu: "3", memory: 4Gi}
        limits: {cpu: "4", memory: 10Gi, nvidia.com/gpu: 1}
      readinessProbe:
        httpGet: {path: /v2/health/ready, port: 8000}
      lifecycle:
        preStop: # requests keep coming until every proxy has heard that the pod is going
          exec: {command: [sleep, "10"]}
---
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: foveate
  annotations:
    serving.kserve.io/deploymentMode: Standard # RawDeployment before KServe 0.16
    serving.kserve.io/autoscalerClass: hpa
spec:
  predictor:
    minReplicas: 1
    maxReplicas: 8
    # This mode can't count requests. For a heavy model, whose GPU fills first, lower the target.
    scaleMetric: cpu
    scaleTarget: 60
    deploymentStrategy: # a new pod takes an old one's GPU, so an update needs no spare one
      type: RollingUpdate
      rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    terminationGracePeriodSeconds: 50 # the pause above, then request_timeout
    model:
      runtime: foveate
      modelFormat: {name: foveate}
      protocolVersion: v2
      storageUri: pvc://foveate-models/ # a models folder, which may also be at s3:// or gs://
