# Gives each ConnectX adapter eight virtual functions, and publishes them. The NIC that carries the default route is left alone.
# It needs the chart's provisioner.enabled. Label the nodes that should have them example.com/sriov=true.
apiVersion: nodemuster.io/v1alpha1
kind: NICPolicy
metadata:
  name: connectx-vfs
spec:
  nodeSelector:
    matchLabels:
      example.com/sriov: "true"
  sriov:
    select: device.vendorId == "15b3"
    numVfs: 8
---
apiVersion: nodemuster.io/v1alpha1
kind: DevicePool
metadata:
  name: connectx-vfs
spec:
  nodeSelector:
    matchLabels:
      example.com/sriov: "true"
  select: device.vendorId == "15b3" && device.physfn != ""
  resourceName: example.com/connectx-vfs
