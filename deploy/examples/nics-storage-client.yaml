# Does the whole job for a storage client on AWS: attaches four data NICs, publishes them as a resource and an annotation,
# and keeps pods off the node until both are there. It needs the chart's executor.aws.enabled.
# Label the nodes example.com/storage-client=true. Have their kubelets register with the gate's taint too, so that no pod
# is placed in the moment before the gate closes.
apiVersion: nodemuster.io/v1alpha1
kind: NICPolicy
metadata:
  name: storage-client
spec:
  nodeSelector:
    matchLabels:
      example.com/storage-client: "true"
  aws:
    count: 4
---
# The annotation has the shape that WEKA's clients read. The NICs that the VPC CNI attaches for pods are not among these.
apiVersion: nodemuster.io/v1alpha1
kind: DevicePool
metadata:
  name: storage-client
spec:
  nodeSelector:
    matchLabels:
      example.com/storage-client: "true"
  select: device.nic.attachedBy == "storage-client" && size(device.nic.interfaces) > 0
  count: 4
  resourceName: example.com/data-nics
  annotation: example.com/data-nics
  annotationExpression: |
    cel.bind(link, device.nic.interfaces[0],
    cel.bind(address, cidr(link.addresses[0]), {
      "mac_address": link.mac,
      "primary_ip": string(address.ip()),
      "subnet_cidr_block": string(address.masked()),
    }))
---
# A gate opens only after the node's resources and annotations have been written. This check counts the NICs that the pool
# selects, so it stands for both.
apiVersion: nodemuster.io/v1alpha1
kind: ReadinessRule
metadata:
  name: storage-client
spec:
  nodeSelector:
    matchLabels:
      example.com/storage-client: "true"
  enforcementMode: bootstrap-only
  checks:
    - name: four-data-nics
      expression: size(nics.filter(n, n.nic.attachedBy == "storage-client" && size(n.nic.interfaces) > 0)) >= 4
  taint:
    key: startup-taint.cluster-autoscaler.kubernetes.io/storage-client
    effect: NoSchedule
