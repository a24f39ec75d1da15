image:
  # The images are <registry>/muster-probe, muster-provisioner, muster-planner and muster-executor.
  # The default is the name that `make images` gives them: set it to where you push them.
  registry: localhost/nodemuster
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# These are added to every object and pod, except the CRDs.
commonLabels: {}
commonAnnotations: {}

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

# Whether to add SecurityContextConstraints for the probe and the provisioner: true, false, or auto to add them
# where the cluster has that API.
openshift: auto

# Add a ResourceQuota with no limits for each service that has a system-* priority class. GKE refuses such pods without one.
priorityQuota: true

probe:
  enabled: true
  # Empty means this release's planner, if it has one.
  plannerAddress: ""
  # Report Xids and the other faults that show only in the kernel's log.
  # This makes the probe a privileged container that runs as root.
  kernelLog: false
  # Both ports are on the node's loopback.
  port: 9740
  metricsPort: 9741

  # Every service takes the values from here to the end of this section.
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 128Mi}
  priorityClassName: system-node-critical
  # This service's own repository, tag or digest, as in {digest: "sha256:..."}.
  image: {}
  # Either a type alone or a whole strategy. OnDelete keeps the running probes through an upgrade, so that the
  # planners can go first. Do not pass --wait with it, because Helm 4 would wait for new probes. The default is
  # updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 10%}}
  nodeSelector: {}
  affinity: {}
  # These are added to the built-in ones. The probe and the provisioner already tolerate every taint.
  tolerations: []
  podLabels: {}
  podAnnotations: {}
  # This is merged over the chart's own, as in {runAsUser: 1000}.
  podSecurityContext: {}
  serviceAccount:
    annotations: {}
  extraArgs: []
  # As in [{name: HTTPS_PROXY, value: "http://proxy.example.com:3128"}].
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

# The provisioner creates SR-IOV virtual functions for NICPolicies. It runs as root with the node's /sys writable,
# so select only the nodes that need it.
provisioner:
  enabled: false
  # Empty means this release's planner.
  plannerAddress: ""
  # This port is on the node's loopback.
  metricsPort: 9747

  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 128Mi}
  priorityClassName: system-node-critical
  image: {}
  nodeSelector: {}
  affinity: {}
  tolerations: []
  podLabels: {}
  podAnnotations: {}
  podSecurityContext: {}
  serviceAccount:
    annotations: {}
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

planner:
  enabled: true
  replicas: 2
  # Empty means this release's executor. With none, the planner only previews.
  executorAddress: ""
  # These replace the default, which spreads the replicas over nodes where it can.
  topologySpreadConstraints: []

  # Enough for 5,000 nodes and 100 rules. docs/performance.md says how to size it.
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 512Mi}
  priorityClassName: system-cluster-critical
  image: {}
  # The default for the planner and the executor is
  # updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  nodeSelector: {}
  affinity: {}
  # These are added to the built-in ones, which cover the example gates, control-plane nodes and CriticalAddonsOnly.
  # List the taints of your own gates here and for the executor, as in
  #   - {key: example.com/storage-ready, operator: Exists}
  tolerations: []
  podLabels: {}
  podAnnotations: {}
  podSecurityContext: {}
  serviceAccount:
    annotations: {}
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

executor:
  enabled: true
  replicas: 2
  topologySpreadConstraints: []
  aws:
    # Let NICPolicies create and attach network interfaces on EC2. The planner reads this value too.
    enabled: false
    # This becomes the executor's AWS_REGION.
    region: ""

  resources:
    requests: {cpu: 100m, memory: 64Mi}
  priorityClassName: system-cluster-critical
  image: {}
  nodeSelector: {}
  affinity: {}
  tolerations: []
  podLabels: {}
  podAnnotations: {}
  podSecurityContext: {}
  serviceAccount:
    # To give the executor an IAM role, as in {eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/nodemuster"}.
    annotations: {}
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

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

networkPolicy:
  # Limit the traffic of the planner and the executor to what they need.
  enabled: false
  # The ports of the API server, which `kubectl get endpointslice kubernetes` shows, and of its Service.
  apiServerPorts: [443, 6443]
  # The NetworkPolicy peers that may call the planner. Empty means anyone. Probes call from their nodes' addresses.
  plannerFrom: []
  # The peers that may reach the metrics ports. Empty means anyone.
  metricsFrom: []
  # More egress rules for both services, such as one for a proxy.
  extraEgress: []

monitoring:
  # Both need the Prometheus Operator's CRDs.
  serviceMonitor: false
  prometheusRule: false
  # A ConfigMap with a dashboard, for Grafana's sidecar to load.
  dashboard: false
  # Labels by which your Prometheus and Grafana select those objects.
  labels: {}
  # A Secret whose key `token` the ServiceMonitors present, in place of Prometheus' own token. OpenShift needs this.
  tokenSecret: ""
