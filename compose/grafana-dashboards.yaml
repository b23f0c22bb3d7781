apiVersion: 1
providers:
  - name: nightmend
    folder: nightmend
    type: file
    options: {path: /etc/dashboards}
