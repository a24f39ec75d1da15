apiVersion: v1
kind: Namespace
metadata: {name: team-a}
---
apiVersion: nodemuster.io/v1alpha1
kind: DeviceNetwork
metadata: {name: storage}
spec:
  resourceName: example.com/vfs
  sriov: {vlan: 100}
---
apiVersion: nodemuster.io/v1alpha1
kind: CleanupPolicy
metadata: {name: scratch}
spec:
  target: {apiVersion: v1, kind: ConfigMap, namespaces: [default]}
  nodeName: object.data.node
