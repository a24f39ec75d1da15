apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: greetings.nodemuster.io}
spec:
  group: nodemuster.io
  names: {kind: Greeting, plural: greetings}
  scope: Cluster
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [word]
              properties:
                word: {type: string, maxLength: 10}
                dryRun: {type: boolean}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
