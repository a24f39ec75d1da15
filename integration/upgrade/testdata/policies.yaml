# These rules reach the states of a record that the shipped examples do not.
apiVersion: nodemuster.io/v1alpha1
kind: ReadinessRule
metadata: {name: ports}
spec:
  checks: [{name: up, expression: 'nics.all(n, n.nic.rdmaPorts.all(p, p.active))'}]
  taint: {key: example.com/ports, effect: NoSchedule}
---
# This check passes again when the GPU that failed it vanishes.
apiVersion: nodemuster.io/v1alpha1
kind: ReadinessRule
metadata: {name: drivers}
spec:
  checks: [{name: bound, expression: 'gpus.all(g, g.driver != "")'}]
  taint: {key: example.com/drivers, effect: NoSchedule}
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: cuda}
spec:
  when: size(gpus.filter(g, g.driver == "nvidia")) >= 8
  labels: [{key: example.com/cuda, value: "true"}]
---
# The failure that closes this gate also takes away the label on which it selects.
apiVersion: nodemuster.io/v1alpha1
kind: ReadinessRule
metadata: {name: cuda}
spec:
  nodeSelector: {matchLabels: {example.com/cuda: "true"}}
  checks: [{name: eight, expression: 'size(gpus.filter(g, g.driver == "nvidia")) >= 8'}]
  taint: {key: example.com/cuda, effect: NoExecute}
  maxUnavailable: 100%
---
apiVersion: nodemuster.io/v1alpha1
kind: ReadinessRule
metadata: {name: boot}
spec:
  enforcementMode: per-boot
  conditions: [{type: example.com/Tested, requiredStatus: "True"}]
  taint: {key: example.com/boot, effect: NoSchedule}
---
apiVersion: nodemuster.io/v1alpha1
kind: DevicePool
metadata: {name: vfs}
spec:
  select: device.physfn != "" && device.driver == "mlx5_core"
  resourceName: example.com/vfs
  annotation: example.com/vfs
