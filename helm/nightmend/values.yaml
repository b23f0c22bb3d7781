# docs/deploying.md says how to build the images, and what each kind of sandbox needs.
images:
  nightmend: ""
  # With `worker.sandbox: bubblewrap`: nightmend built on the sandbox's image.
  worker: ""
  # With `worker.sandbox: docker`: the sandbox's image, and the engine's.
  sandbox: ""
  docker: docker:28-dind
  # The pod's engine pulls `sandbox` itself: with this Secret and the worker's `egress`, not as the node does.
  # The name of a Secret of type kubernetes.io/dockerconfigjson.
  pullSecret: ""

# A Secret with the keys `database-url` and, if you have them, `broker-url` and `redis-url`.
existingSecret: ""

# By section and key, as in docs/settings-reference.md. Keep secrets out of them.
settings:
  log: {format: json}
  # Under the limits below, so that a scanner that grows too large dies, and not its pod.
  scan: {outside_memory_mb: 3072}

api:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}
  # Secrets whose every key becomes a variable of this role alone.
  secrets: []
  env: []
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  # Replaces the network policy's usual rules for what this role may reach. DNS stays open.
  egress: []

scheduler:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}
  secrets: []
  env: []
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  egress: []

# Give forge and model credentials to this role only.
worker:
  sandbox: bubblewrap
  # Jobs at once. Each needs `sandbox.memory_mb`.
  concurrency: 1
  kinds: []
  # How long jobs may go on when a pod is told to stop, before they are handed back.
  drainSeconds: 120
  # For workspaces, and for the three `cache` settings together. A pod that outgrows it is evicted.
  disk: 80Gi
  runtimeClassName: ""
  replicas: 2
  resources:
    requests: {cpu: "1", memory: 3Gi}
    limits: {memory: 4Gi}
  secrets: []
  env: []
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  egress: []
  # With `sandbox: docker` the sandboxes run in the engine's container, so the worker's own can be small.
  # The limit must hold `concurrency` of them.
  engineResources:
    requests: {cpu: "1", memory: 3Gi}
    limits: {memory: 4Gi}

ingress:
  enabled: false
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

autoscaling:
  # `keda` asks Prometheus itself. `hpa` needs an adapter that serves nightmend_backlog_jobs as an external metric.
  kind: none
  prometheusUrl: ""
  minReplicas: 1
  maxReplicas: 20
  jobsPerWorker: 10

networkPolicy:
  enabled: true
  # Who may reach the API, and who the metrics: lists of NetworkPolicy peers.
  # An ingress controller on the host's network, or a load balancer outside, needs an `ipBlock`.
  apiFrom: [{namespaceSelector: {}}]
  metricsFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]

monitoring:
  # These two need the Prometheus operator.
  serviceMonitor: false
  rules: false
  # A ConfigMap that Grafana's sidecar picks up.
  dashboards: false
  # For the operator's selectors.
  labels: {}
