# Give this to kube-scheduler as --config, with the extender running beside it.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
# With --config, kube-scheduler ignores its --kubeconfig flag. This is kubeadm's path.
clientConnection: {kubeconfig: /etc/kubernetes/scheduler.conf}
# By default a large cluster is only sampled, which could miss the few nodes that have the hardware.
percentageOfNodesToScore: 100
extenders:
  - urlPrefix: http://127.0.0.1:9750
    filterVerb: filter
    prioritizeVerb: prioritize
    weight: 1
    nodeCacheCapable: true
