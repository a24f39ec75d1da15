# An Ethernet virtual function on VLAN 100. A pod joins with the annotation
# k8s.v1.cni.cncf.io/networks: storage, and a request for one example.com/vfs.
apiVersion: nodemuster.io/v1alpha1
kind: DeviceNetwork
metadata:
  name: storage
spec:
  resourceName: example.com/vfs
  sriov: {vlan: 100, spoofChk: "on"}
  # whereabouts keeps addresses unique across nodes. With host-local, pods on two nodes could get the same one.
  ipam: {type: whereabouts, range: 192.0.2.0/24}
