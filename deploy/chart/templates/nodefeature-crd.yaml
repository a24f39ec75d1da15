{{- if and .Values.nodeFeatureCRD (not (.Capabilities.APIVersions.Has "nfd.k8s-sigs.io/v1alpha1/NodeFeature")) }}
# Vendors' tools, such as NVIDIA's GPU Feature Discovery, offer their labels in objects of this kind.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodefeatures.nfd.k8s-sigs.io
  annotations:
    # Once the kind exists this file renders nothing, and an upgrade or an uninstall must not then delete it.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  group: nfd.k8s-sigs.io
  names: {kind: NodeFeature, listKind: NodeFeatureList, plural: nodefeatures, singular: nodefeature}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: NodeFeature offers labels for the node that its label nfd.node.kubernetes.io/node-name names.
          type: object
          properties:
            spec:
              type: object
              properties:
                labels:
                  description: The labels, which a LabelRule may relay to the node.
                  type: object
                  additionalProperties: {type: string}
                features:
                  description: Facts for node-feature-discovery's own rules. nodemuster does not read them.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
{{- end }}
