# Keeps pods off a GPU server with InfiniBand unless it has 8 working GPUs with their driver and 8 ports up at 400 Gb/s.
# The first line of each check lets a GPU node pass that has never had an InfiniBand NIC, and so is of another design.
# Whatever installs the drivers must tolerate this taint, or the gate waits for a pod that it keeps out.
# On nodes that cluster-autoscaler manages, change the taint's key to
# status-taint.cluster-autoscaler.kubernetes.io/gpu-infiniband. Otherwise one closed node can stop its group from growing.
# Add the new key to the chart's planner.tolerations and executor.tolerations too.
apiVersion: nodemuster.io/v1alpha1
kind: ReadinessRule
metadata:
  name: gpu-infiniband
spec:
  nodeSelector:
    matchLabels:
      example.com/gpu.present: "true" # from gpu-labels.yaml
  checks:
    # `responding` is unset on a GPU that is asleep, which is no fault.
    - name: eight-gpus
      expression: |
        !(nics + missing).exists(n, n.pciClass == "0207") ||
        size(gpus.filter(g, g.driver == "nvidia" && (g.responding || !has(g.responding)))) >= 8
    # Clouds leave spare ports disabled, so this asks for enough of them and not for all.
    - name: eight-ports
      expression: |
        !(nics + missing).exists(n, n.pciClass == "0207") ||
        size(nics.filter(n, n.physfn == "").map(n, n.nic.rdmaPorts).flatten()
          .filter(p, p.active && p.linkLayer == "InfiniBand" && p.rateGbps >= 400)) >= 8
  taint:
    key: readiness.k8s.io/gpu-infiniband
    effect: NoSchedule
  failAfter: 30s
  recoverAfter: 10m
  maxUnavailable: 20%
