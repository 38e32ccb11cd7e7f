apiVersion: 1
providers:
  - name: foveate
    options: {path: /etc/grafana/provisioning/dashboards}
