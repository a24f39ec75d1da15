# Takes a node out of scheduling while it has any Fatal or Degraded fault; docs/reference/faults.md lists them.
# Faults from the kernel's log, such as an Xid, need the chart's probe.kernelLog.
# A device that has left the bus has no fault to report, so use gate-missing-devices.yaml too.
# On nodes that cluster-autoscaler manages, change the taint's key to
# status-taint.cluster-autoscaler.kubernetes.io/health. Otherwise one closed node can stop its group from growing.
# Add the new key to the chart's planner.tolerations and executor.tolerations too.
apiVersion: nodemuster.io/v1alpha1
kind: ReadinessRule
metadata:
  name: health
spec:
  checks:
    - name: no-faults
      expression: '!faults.exists(f, f.severity in ["Fatal", "Degraded"])'
  taint:
    key: readiness.k8s.io/health
    effect: NoSchedule
