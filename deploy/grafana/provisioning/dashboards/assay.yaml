apiVersion: 1
providers:
  - name: Assay
    folder: Assay
    options: {path: /etc/grafana/dashboards}
