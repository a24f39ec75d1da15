# An InfiniBand virtual function, with its RDMA device moved into the pod too.
apiVersion: nodemuster.io/v1alpha1
kind: DeviceNetwork
metadata:
  name: fabric
spec:
  resourceName: example.com/ib-vfs
  infiniband: {linkState: enable}
  capabilities: {infinibandGUID: true}
  ipam: {type: whereabouts, range: 198.51.100.0/24}
  metaPlugins:
    - type: rdma
