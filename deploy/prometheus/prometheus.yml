# Scrapes each worker in Kubernetes. The alerts and the dashboard expect the job to be named cowatch.
rule_files: [alerts.yml]

scrape_configs:
  - job_name: cowatch
    scrape_interval: 15s
    authorization:
      credentials_file: /etc/prometheus/cowatch-token  # holds serving.token
    dns_sd_configs:
      - names: [cowatch-workers.default.svc.cluster.local]  # `default` is the namespace
        type: A
        port: 8080
