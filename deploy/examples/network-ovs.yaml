# A virtual function whose representor is a trunk port on an Open vSwitch bridge.
apiVersion: nodemuster.io/v1alpha1
kind: DeviceNetwork
metadata:
  name: trunk
spec:
  resourceName: example.com/switchdev-vfs
  ovs:
    bridge: br-fabric
    mtu: 9000
    trunk:
      - {id: 42}
      - {minID: 1000, maxID: 1010}
