image:
  # The images are <registry>/muster-probe, muster-planner and muster-executor.
  # The default is the name that `make images` gives them: set it to where you push them.
  registry: localhost/nodemuster
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# debug, info, warn or error.
logLevel: info

# Domains under kubernetes.io and k8s.io in which rules may set keys.
allowedDomains:
  - feature.node.kubernetes.io
  - readiness.k8s.io
  - startup-taint.cluster-autoscaler.kubernetes.io
  - ignore-taint.cluster-autoscaler.kubernetes.io
  - status-taint.cluster-autoscaler.kubernetes.io

# Install the NodeFeature CRD if the cluster has none. NVIDIA's GPU Feature Discovery needs it, and it
# usually comes with node-feature-discovery. Uninstalling leaves it.
nodeFeatureCRD: false

# auto waits out each policy's grace period, true deletes at once, and false turns cleanup off.
cleanupRemovedNodes: auto

# The only kinds that a CleanupPolicy has the right to watch and delete, as in
#   - {apiGroup: example.com, resource: backends}
#   - {apiGroup: "", resource: persistentvolumes}
#   - {apiGroup: "", resource: persistentvolumeclaims}
#   - {apiGroup: "", resource: pods}
# Granting volumes or claims also lets the executor get claims and list pods, to see whether a volume is in use.
cleanupKinds: []

probe:
  enabled: true
  # Empty means this release's planner, if it has one.
  plannerAddress: ""
  # Report Xids and the other faults that show only in the kernel's log.
  # This makes the probe a privileged container that runs as root.
  kernelLog: false
  # OnDelete keeps the running probes through an upgrade, so that the planners can go first.
  updateStrategy: RollingUpdate
  # Both ports are on the node's loopback.
  port: 9740
  metricsPort: 9741
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 128Mi}
  nodeSelector: {}
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}
  extraArgs: []

planner:
  enabled: true
  replicas: 2
  # Empty means this release's executor. With none, the planner only previews.
  executorAddress: ""
  # Enough for 5,000 nodes and 100 rules. docs/performance.md says how to size it.
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 512Mi}
  # Added to the built-in ones, which cover the example gates, control-plane nodes and CriticalAddonsOnly.
  # List the taints of your own gates here and for the executor, as in
  #   - {key: example.com/storage-ready, operator: Exists}
  tolerations: []
  nodeSelector: {}
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}
  extraArgs: []

executor:
  enabled: true
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 64Mi}
  # As for the planner.
  tolerations: []
  nodeSelector: {}
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}
  extraArgs: []

tls:
  # builtin: the planner and the executor each issue and renew their own certificates.
  # secrets: you supply the TLS Secrets nodemuster-planner-tls and nodemuster-executor-tls.
  # cert-manager: issuerRef fills those Secrets.
  source: builtin
  # The authorities behind those Secrets, as PEM. Needed unless the source is builtin.
  caBundle: ""
  # As in {kind: ClusterIssuer, name: internal}.
  issuerRef: {}

# RBAC subjects who may query the planner, with muster or with a token of their own.
viewers: []
# The same, for those who may also plan an unsaved CleanupPolicy or DeviceNetwork. That lets them
# read every object of the cleanupKinds, and every attachment.
auditors: []

monitoring:
  # Both need the Prometheus Operator's CRDs.
  serviceMonitor: false
  prometheusRule: false
  # Labels by which your Prometheus selects them.
  labels: {}
