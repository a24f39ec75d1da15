# Give this to kube-scheduler as --config, with the extender running beside it.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
# With --config, kube-scheduler ignores its --kubeconfig flag. This is kubeadm's path.
clientConnection: {kubeconfig: /etc/kubernetes/scheduler.conf}
# By default a large cluster is only sampled, which could miss the few nodes that have the hardware.
percentageOfNodesToScore: 100
# Both entries are the same extender. kube-scheduler cannot choose pods by an annotation, only by a resource.
extenders:
  # This one is asked about every pod, and is skipped while it is down, so that it never stops the cluster.
  - urlPrefix: http://127.0.0.1:9750
    filterVerb: filter
    prioritizeVerb: prioritize
    weight: 1
    nodeCacheCapable: true
    ignorable: true
  # This one is asked only about the pods that request the resource, and they wait while it is down. No node has the resource.
  - urlPrefix: http://127.0.0.1:9750
    filterVerb: filter
    nodeCacheCapable: true
    managedResources: [{name: scheduling.nodemuster.io/required, ignoredByScheduler: true}]
