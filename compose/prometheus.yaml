global:
  scrape_interval: 15s
  evaluation_interval: 30s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: nightmend
    # Docker answers a service's name with the address of each of its containers.
    dns_sd_configs:
      - names: [api, scheduler, worker]
        type: A
        port: 9090
        refresh_interval: 15s
