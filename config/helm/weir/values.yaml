image:
  # Required: where you have pushed the image of Weir's Dockerfile.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# 1, 3 or 5. A later change does not resize the cluster by itself: see docs/kubernetes.md.
replicas: 3

# A Secret of yours with WEIR_CLUSTER_SECRET, WEIR_DEFAULT_USER and WEIR_DEFAULT_PASS. Each of its keys becomes a
# variable of the nodes. Without it, the first install makes one, with the user admin and random values.
existingSecret: ""

# Any of Weir's settings, such as `default_queue_type: quorum`. A change restarts the pods one by one.
settings: {}

tls:
  # A Secret of the type kubernetes.io/tls. With it, AMQP is on 5671, the HTTP API on 15671 and the metrics on 15691.
  secretName: ""
  # Whether 5672, 15672 and 15692 stay open beside those.
  keepPlainPorts: false
  # How often a pod looks whether the Secret has changed, and reloads it if so.
  checkSeconds: 30

# A second Service, with only the ports of AMQP. The HTTP API and the metrics stay inside the cluster.
externalService:
  enabled: false
  type: LoadBalancer
  annotations: {}
  loadBalancerSourceRanges: []

storage:
  size: 20Gi
  # The default is the cluster's default class.
  className: ""

# The memory watermark is a part of the limit. A limit on CPU would stall Raft's pings.
resources:
  requests: { cpu: "1", memory: 2Gi }
  limits: { memory: 2Gi }

# The default spreads the pods over machines where it can.
affinity: {}
nodeSelector: {}
tolerations: []
topologySpreadConstraints: []
priorityClassName: ""
podAnnotations: {}
podLabels: {}

# For a file of definitions, for example.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
