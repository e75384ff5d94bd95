# Merge this into Prometheus's configuration. For other hosts than its own, give the daemon a `listen` that it can reach.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: iotoll
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:9847"]
