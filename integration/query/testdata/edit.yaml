apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: gpus}
spec:
  dryRun: true
  maxRemovals: 100%
  when: size(gpus) == 8
  labels:
    - {key: example.com/gpu.count, value: eight}
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: rival}
spec:
  nodeSelector: {matchLabels: {example.com/block: b}}
  labels:
    - {key: example.com/block, value: c}
