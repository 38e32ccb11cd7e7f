global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: foveate
    # A service with API keys shows labels and scores only if this file holds one of them.
    authorization: {credentials_file: api-key}
    static_configs:
      - targets: ["foveate:8000"]
