apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: large}
spec:
  nodeSelector: {matchLabels: {example.com/gpu.count: "8"}}
  labels:
    - {key: example.com/size, value: large}
