# Publishes each GPU node's InfiniBand NICs as a resource, and lists them in an annotation.
# It counts the NICs that are there, whether or not their links are up: a resource
# that falls below what pods use gets those pods killed when the kubelet next restarts.
apiVersion: nodemuster.io/v1alpha1
kind: DevicePool
metadata:
  name: infiniband
spec:
  nodeSelector:
    matchLabels:
      example.com/gpu.present: "true" # from gpu-labels.yaml
  # The functions that manage a B200's NVSwitches have the same class, and are not NICs.
  select: has(device.nic) && device.pciClass == "0207" && device.physfn == ""
  # A node with fewer gets what it has, and the pool reports a shortfall. Narrow the selector if some have none by design.
  count: 8
  resourceName: example.com/infiniband
  annotation: example.com/infiniband
