# Takes a node out of scheduling when it loses a GPU, a NIC or an NVSwitch that it once had, whatever its model.
# NICs that a cloud attaches and detaches do not count.
# After removing one on purpose, run `muster accept NODE`.
# On nodes that cluster-autoscaler manages, change the taint's key to
# status-taint.cluster-autoscaler.kubernetes.io/all-devices. Otherwise one closed node can stop its group from growing.
# Add the new key to the chart's planner.tolerations and executor.tolerations too.
apiVersion: nodemuster.io/v1alpha1
kind: ReadinessRule
metadata:
  name: all-devices
spec:
  checks:
    - name: none-missing
      expression: size(missing) == 0
  taint:
    key: readiness.k8s.io/all-devices
    effect: NoSchedule
