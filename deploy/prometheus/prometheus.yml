global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml, learning.yml]

scrape_configs:
  - job_name: assay
    static_configs: [{targets: ["gateway:8080"]}]
  - job_name: triton
    static_configs: [{targets: ["triton:8002"]}]
