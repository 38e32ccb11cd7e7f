name: foveate

services:
  foveate:
    build:
      context: .
      target: gpu
      args:
        GPU_EXTRA: ${GPU_EXTRA:-gpu}
    image: foveate:gpu
    pull_policy: build
    init: true
    restart: unless-stopped
    ports: # PUBLISH_ON=0.0.0.0 opens HTTP and gRPC to the network
      - ${PUBLISH_ON:-127.0.0.1}:8000:8000
      - ${PUBLISH_ON:-127.0.0.1}:8001:8001
    env_file:
      - path: .env # any FOVEATE_* settings
        required: false
    volumes: ["home:/home/foveate"]
    stop_grace_period: 40s # longer than request_timeout
    healthcheck:
      start_period: 20m
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              # Without `compute` there is no libcuda, and without `video` no NVDEC, which decodes HEIC.
              capabilities: [gpu, compute, utility, video]

  prometheus:
    image: prom/prometheus:v2.53.0
    profiles: [monitoring]
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/monitoring/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    configs: [{source: scrape-key, target: /etc/prometheus/api-key}]

  grafana:
    image: grafana/grafana:11.1.0
    profiles: [monitoring]
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/foveate.json
    volumes: ["./deploy/monitoring/grafana:/etc/grafana/provisioning:ro"]

configs:
  scrape-key: # if FOVEATE_API_KEYS has several keys, set SCRAPE_KEY to one of them
    content: ${SCRAPE_KEY:-${FOVEATE_API_KEYS:-none}}

volumes:
  home:
  prometheus:
