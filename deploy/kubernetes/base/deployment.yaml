apiVersion: apps/v1
kind: Deployment
metadata:
  name: foveate
spec:
  selector:
    matchLabels: {app: foveate}
  progressDeadlineSeconds: 1800
  strategy: # a new pod takes an old one's GPU, so an update needs no spare one
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    metadata:
      labels: {app: foveate}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8000"}
    spec:
      automountServiceAccountToken: false
      # A Service named foveate-grpc would overwrite FOVEATE_GRPC_PORT, which turns gRPC off.
      enableServiceLinks: false
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      # The pause below, then request_timeout.
      terminationGracePeriodSeconds: 50
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001}
      containers:
        - name: foveate
          image: foveate:gpu
          ports: [{name: http, containerPort: 8000}, {name: grpc, containerPort: 8001}]
          env:
            - {name: FOVEATE_MODELS, value: /models}
            - {name: FOVEATE_LOG_FORMAT, value: json}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility,video"} # NVDEC needs video
            - name: FOVEATE_API_KEYS
              valueFrom:
                secretKeyRef: {name: foveate, key: api-keys, optional: true}
          resources: # a node with 4 cores keeps some of them for itself
            requests: {cpu: "3", memory: 4Gi}
            limits: {cpu: "4", memory: 10Gi, nvidia.com/gpu: 1}
          startupProbe: # 20 minutes, for a first engine build
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            failureThreshold: 240
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          lifecycle:
            preStop: # requests keep coming until every proxy has heard that the pod is going
              exec: {command: [sleep, "10"]}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
            - {name: home, mountPath: /home/foveate}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: foveate-models, readOnly: true}
        - {name: home, emptyDir: {}} # engines and compiled kernels
        - {name: tmp, emptyDir: {}}
