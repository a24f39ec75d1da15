apiVersion: nodemuster.io/v1alpha1
kind: ReadinessRule
metadata: {name: all-devices}
spec:
  checks:
    - {name: nothing-missing, expression: size(missing) == 0}
  taint: {key: example.com/hardware, effect: NoExecute}
  maxUnavailable: 1
