---
apiVersion: nodemuster.io/v1alpha1
kind: ReadinessRule
metadata:
  labels:
    team: fabric
  name: network
spec:
  conditionPolicy: anyOf
  conditions:
  - defaultStatus: "False"
    requiredStatus: "True"
    type: example.com/NetworkReady
  - requiredStatus: "True"
    type: example.com/FallbackReady
  enforcementMode: continuous
  nodeSelector:
    matchLabels:
      pool: gpu
  taint:
    effect: NoSchedule
    key: readiness.k8s.io/network
    value: pending
---
apiVersion: nodemuster.io/v1alpha1
kind: DeviceNetwork
metadata:
  name: storage
  namespace: nodemuster
spec:
  capabilities:
    ips: true
    mac: true
  ipam:
    routes:
    - dst: 0.0.0.0/0
    subnet: 192.0.2.0/24
    type: host-local
  metaPlugins:
  - sysctl:
      net.ipv4.ip_local_port_range: 1024 65000
    type: tuning
  - type: vrf
    vrfname: red
  networkNamespace: team-a
  resourceName: openshift.io/vfs
  sriov:
    linkState: enable
    logFile: /var/log/sriov.log
    logLevel: debug
    maxTxRate: 1000
    minTxRate: 0
    spoofChk: "off"
    trust: "on"
    vlan: 100
    vlanProto: 802.1ad
    vlanQoS: 5
---
apiVersion: nodemuster.io/v1alpha1
kind: DeviceNetwork
metadata:
  name: fabric
  namespace: team-a
spec:
  capabilities:
    infinibandGUID: true
  infiniband:
    linkState: auto
  resourceName: openshift.io/ib
---
apiVersion: nodemuster.io/v1alpha1
kind: DeviceNetwork
metadata:
  name: trunk
  namespace: team-a
spec:
  ovs:
    bridge: br0
    interfaceType: dpdk
    mtu: 9000
    trunk:
    - id: 42
    - maxID: 1010
      minID: 1000
  resourceName: openshift.io/switchdev
