# Two gates on one condition: one for start-up, and one for afterwards. They need
# different keys, because an autoscaler takes a node with a start-up taint to be
# still booting, and its whole group to be unready.
#
# Have new nodes register with the first taint: in Karpenter under a NodePool's
# startupTaints, and elsewhere with the kubelet's --register-with-taints.
#
# On nodes that cluster-autoscaler manages, change the second taint's key to
# status-taint.cluster-autoscaler.kubernetes.io/network. Otherwise one closed node can stop its group from growing.
# Add the new key to the chart's planner.tolerations and executor.tolerations too.
apiVersion: nodemuster.io/v1alpha1
kind: ReadinessRule
metadata:
  name: network-startup
spec:
  enforcementMode: bootstrap-only
  conditions:
    - type: example.com/NetworkReady
      requiredStatus: "True"
  taint:
    key: startup-taint.cluster-autoscaler.kubernetes.io/network
    effect: NoSchedule
---
apiVersion: nodemuster.io/v1alpha1
kind: ReadinessRule
metadata:
  name: network
spec:
  conditions:
    - type: example.com/NetworkReady
      requiredStatus: "True"
      # Until the condition is first reported, the node is the other gate's business.
      defaultStatus: "True"
  taint:
    key: readiness.k8s.io/network
    effect: NoSchedule
  failAfter: 30s
  recoverAfter: 2m
  maxUnavailable: 20%
