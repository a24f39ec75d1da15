apiVersion: apps/v1
kind: DaemonSet
metadata: {name: driver}
spec:
  selector: {matchLabels: {app: driver}}
  template:
    metadata: {labels: {app: driver}}
    spec:
      # The plan itself sets this label.
      nodeSelector: {example.com/gpu.count: "8"}
      containers: [{name: main, image: example.com/driver}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: tolerant}
spec:
  selector: {matchLabels: {app: tolerant}}
  template:
    metadata: {labels: {app: tolerant}}
    spec:
      tolerations: [{operator: Exists}]
      containers: [{name: main, image: example.com/agent}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: elsewhere}
spec:
  selector: {matchLabels: {app: elsewhere}}
  template:
    metadata: {labels: {app: elsewhere}}
    spec:
      nodeSelector: {example.com/block: b}
      containers: [{name: main, image: example.com/agent}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: scratch-1}
data: {node: gpu-1}
