apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: network
  labels: {team: fabric}
spec:
  conditions:
    - {type: example.com/NetworkReady, requiredStatus: "True", defaultStatus: "False"}
    - {type: example.com/FallbackReady, requiredStatus: "True"}
  conditionPolicy: anyOf
  enforcementMode: continuous
  nodeSelector:
    matchLabels: {pool: gpu}
  taint: {key: readiness.k8s.io/network, value: pending, effect: NoSchedule}
---
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetwork
metadata:
  name: storage
  namespace: sriov-network-operator
spec:
  networkNamespace: team-a
  resourceName: vfs
  vlan: 100
  vlanQoS: 5
  vlanProto: 802.1ad
  spoofChk: "off"
  trust: "on"
  linkState: enable
  minTxRate: 0
  maxTxRate: 1000
  logLevel: debug
  logFile: /var/log/sriov.log
  capabilities: '{"mac": true, "ips": true}'
  ipam: |
    {"type": "host-local", "subnet": "192.0.2.0/24", "routes": [{"dst": "0.0.0.0/0"}]}
  metaPlugins: |
    {"type": "tuning", "sysctl": {"net.ipv4.ip_local_port_range": "1024 65000"}},
    {"type": "vrf", "vrfname": "red"}
---
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovIBNetwork
metadata:
  name: fabric
  namespace: team-a
spec:
  resourceName: ib
  linkState: auto
  capabilities: '{"infinibandGUID": true}'
---
apiVersion: sriovnetwork.openshift.io/v1
kind: OVSNetwork
metadata:
  name: trunk
  namespace: team-a
spec:
  resourceName: switchdev
  bridge: br0
  mtu: 9000
  trunk: [{id: 42}, {minID: 1000, maxID: 1010}]
  interfaceType: dpdk
  ipam: '{}'
