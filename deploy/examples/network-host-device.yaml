# A whole NIC, with the address that the pod asks for and routing by source.
apiVersion: nodemuster.io/v1alpha1
kind: DeviceNetwork
metadata:
  name: rail
spec:
  resourceName: example.com/rails
  hostDevice: {}
  capabilities: {ips: true}
  ipam: {type: static}
  metaPlugins:
    - {type: tuning, mtu: 9000}
    - type: sbr
