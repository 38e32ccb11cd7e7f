# As ../prometheus, for a service with API keys, which shows labels and scores only to a scrape that
# has one. Put one of the Secret's `api-keys` under `scrape-key` too.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../prometheus]
patches:
  - target: {kind: ServiceMonitor, name: foveate}
    patch: |
      - op: add
        path: /spec/endpoints/0/authorization
        value: {credentials: {name: foveate, key: scrape-key}}
