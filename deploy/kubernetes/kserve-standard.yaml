# In place of foveate.yaml, on a cluster that runs KServe without Knative.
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
    # This mode can't count requests. Uploads take CPU, so its use rises with the load.
    scaleMetric: cpu
    scaleTarget: 60
    terminationGracePeriodSeconds: 50 # the pause below, then request_timeout
    containers:
      - name: kserve-container
        image: foveate:gpu # push the Dockerfile's gpu target to your registry, and name it here
        ports:
          - {name: http, containerPort: 8000, protocol: TCP}
          - {name: grpc, containerPort: 8001, protocol: TCP}
        env:
          - {name: PROTOCOL, value: v2}
          - {name: FOVEATE_PORT, value: "8000"} # a Service named foveate would set it to a URL
          - {name: FOVEATE_LOG_FORMAT, value: json}
        resources:
          requests: {cpu: "14", memory: 8Gi}
          limits: {cpu: "16", memory: 16Gi, nvidia.com/gpu: 1}
        readinessProbe:
          httpGet: {path: /v2/health/ready, port: 8000}
        lifecycle:
          preStop: # requests keep coming until every proxy has heard that the pod is going
            exec: {command: [sleep, "10"]}
