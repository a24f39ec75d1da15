apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: gpus}
spec:
  when: gpus.exists(g, g.vendorId == "10DE")
  labels:
    - {key: example.com/gpu.count, valueExpression: string(size(gpus))}
