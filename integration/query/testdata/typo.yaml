apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: gpus}
spec:
  when: gpus.exists(g, g.vendor == "10de")
  labels: [{key: example.com/gpu, value: "true"}]
