# After each boot, keeps pods off a p5.48xlarge until all 32 of its Elastic Fabric Adapters have their driver.
# An EFA has no network interface and may have no port, so it is known by its ids.
# On nodes that cluster-autoscaler manages, change the taint's key to
# status-taint.cluster-autoscaler.kubernetes.io/efa. Otherwise one closed node can stop its group from growing.
# Add the new key to the chart's planner.tolerations and executor.tolerations too.
apiVersion: nodemuster.io/v1alpha1
kind: ReadinessRule
metadata:
  name: efa
spec:
  nodeSelector:
    matchLabels:
      node.kubernetes.io/instance-type: p5.48xlarge
  enforcementMode: per-boot
  checks:
    - name: all-adapters
      expression: size(nics.filter(n, n.vendorId == "1d0f" && n.deviceId.startsWith("efa") && n.driver == "efa")) >= 32
  taint:
    key: readiness.k8s.io/efa
    effect: NoSchedule
