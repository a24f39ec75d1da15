{{- if .Values.planner.enabled }}
# A kubelet may write its own Node's annotations, and the planner believes ours.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "nodemuster.clusterMetadata" (list $ "planner" "annotations") }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [nodes, nodes/status]}
  matchConditions:
    - name: kubelet
      expression: "'system:nodes' in request.userInfo.groups"
  variables:
    - name: before
      expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
    - name: after
      expression: object.metadata.?annotations.orValue({})
    - name: forged
      expression: >-
        (variables.after.filter(key, !(key in variables.before) || variables.before[key] != variables.after[key]) +
         variables.before.filter(key, !(key in variables.after)))
        .filter(key, key.startsWith('nodemuster.io/') || key.contains('.nodemuster.io/'))
  validations:
    - expression: size(variables.forged) == 0
      messageExpression: "'a kubelet may not set, change or remove the annotation ' + variables.forged[0]"
      reason: Forbidden
---
# RBAC cannot keep a viewer's port forwarding to the planners, and a probe's loopback is its node's.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "nodemuster.clusterMetadata" (list $ "planner" "port-forward") }}
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CONNECT], resources: [pods/portforward]}
  validations:
    - expression: >-
        request.name.startsWith('nodemuster-planner-') ||
        authorizer.group('').resource('pods').subresource('exec').namespace(request.namespace).name(request.name).check('create').allowed()
      message: forwarding a port to a pod here that is not a planner takes the right to exec in it
      reason: Forbidden
---
# A planner waits while this Lease is renewed in any other namespace, so a tenant must not be able to write one.
# The policy also stops an install whose ClusterRoleBinding a second install has taken, which lets the second dispatch.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "nodemuster.clusterMetadata" (list $ "planner" "lease") }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [coordination.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [leases], resourceNames: [nodemuster-planner]}
  validations:
    - expression: authorizer.group('rpc.nodemuster.io').resource('actions').check('create').allowed()
      message: >-
        only a planner that may create actions.rpc.nodemuster.io may write this Lease,
        and the ClusterRoleBinding nodemuster-planner grants that to the install in the namespace {{ .Release.Namespace }}
      reason: Forbidden
{{- range list "annotations" "port-forward" "lease" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "nodemuster.clusterMetadata" (list $ "planner" .) }}
spec:
  policyName: nodemuster-{{ . }}
  validationActions: [Deny]
{{- end }}
{{- end }}
