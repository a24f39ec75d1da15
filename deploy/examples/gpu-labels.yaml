# Says which nodes have NVIDIA GPUs, how many, and which model.
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata:
  name: gpus
spec:
  when: gpus.exists(g, g.vendorId == "10de")
  labels:
    - key: example.com/gpu.present
      value: "true"
    - key: example.com/gpu.count
      valueExpression: string(size(gpus))
    # Product names come from pci.ids, and hold spaces and brackets.
    - key: example.com/gpu.product
      valueExpression: 'labelValue(gpus[0].productName != "" ? gpus[0].productName : gpus[0].deviceId)'
    # `kubectl label --overwrite` turns this off on one node, and removing the label turns it on again.
    - key: example.com/deploy.driver
      value: "true"
      overridable: true
