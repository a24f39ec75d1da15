apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
clusterDNS: [10.99.0.1]
clusterDomain: cluster.local
resolvConf: ""
volumePluginDir: /run/volume-plugins
nodeStatusUpdateFrequency: 2s

# Nothing outside the test can reach this network.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}

# Leave the real machine alone, and ask little of it.
protectKernelDefaults: true
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
maxOpenFiles: 20000
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
