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
      valueExpression: string(size(gpus.filter(g, g.vendorId == "10de")))
    # Product names come from pci.ids, and contain spaces and brackets.
    - key: example.com/gpu.product
      valueExpression: 'labelValue(gpus.filter(g, g.vendorId == "10de").map(g, g.productName != "" ? g.productName : g.deviceId)[0])'
    # `kubectl label --overwrite` turns this off on one node, and removing the label turns it on again.
    - key: example.com/deploy.driver
      value: "true"
      overridable: true
