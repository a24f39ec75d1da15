# Refuses a pod that states a requirement without requesting the resource that makes it wait for the extender.
# While the extender is down, kube-scheduler would put such a pod on any node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: nodemuster-extender}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  validations:
    - expression: >-
        object.metadata.?annotations[?'scheduling.nodemuster.io/where'].orValue('') == '' ||
        object.spec.containers.exists(c, has(c.resources) && has(c.resources.limits) && 'scheduling.nodemuster.io/required' in c.resources.limits)
      message: "a pod with the annotation scheduling.nodemuster.io/where needs the limit scheduling.nodemuster.io/required: 1 in a container"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: nodemuster-extender}
spec: {policyName: nodemuster-extender, validationActions: [Deny]}
