---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: cleanuppolicies.nodemuster.io
spec:
  group: nodemuster.io
  names:
    categories:
    - nodemuster
    kind: CleanupPolicy
    listKind: CleanupPolicyList
    plural: cleanuppolicies
    singular: cleanuppolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.target.kind
      name: Target
      type: string
    - jsonPath: .status.mode
      name: Mode
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.targets.bound
      name: Bound
      type: integer
    - jsonPath: .status.targets.unbound
      name: Unbound
      type: integer
    - jsonPath: .status.targets.stale
      name: Stale
      type: integer
    - jsonPath: .status.targets.held
      name: Held
      type: integer
    - jsonPath: .status.targets.blocked
      name: Blocked
      type: integer
    - jsonPath: .status.nextDeadline
      name: Next-Deadline
      type: string
    - jsonPath: .spec.dryRun
      name: Dry-Run
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: CleanupPolicy deletes the objects that were bound to a node,
          once that node has left for good.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: The spec says what to delete, and how long after its node
              has gone.
            properties:
              cloudGracePeriod:
                description: |-
                  The grace period for a node from one of cloudProviders. The default is 30m,
                  or gracePeriod if you have set that and it is longer.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s, 10m, 12h or 30d, and not
                    negative
                  rule: self.matches('^[0-9]{1,5}([.][0-9]+)?d([0-9]{1,5}h)?([0-9]{1,5}m)?([0-9]{1,5}s)?$')
                    || self.matches('^[-+]?(0|([0-9.]+([nuµμm]?s|m|h))+)$') && duration(self)
                    >= duration('0s')
              cloudProviders:
                description: |-
                  The cloud providers whose nodes do not come back once they are removed,
                  named as in a Node's provider id. The default is aws and oci.
                items:
                  maxLength: 63
                  minLength: 1
                  type: string
                maxItems: 32
                type: array
              deleteClaim:
                description: If true, a PersistentVolume's claim is deleted together
                  with the volume.
                type: boolean
              deleteIfReplaced:
                description: |-
                  If true, the cleanup goes on when a different machine joins under the
                  node's name. Local volumes need this, because their data stayed on the old
                  machine.
                type: boolean
              dryRun:
                description: |-
                  If true, the policy only reports in its status what it would delete and
                  when. It writes nothing else.
                type: boolean
              gracePeriod:
                description: |-
                  How long a node may be gone before its targets are deleted, such as 12h or
                  30d. The default is 24h.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s, 10m, 12h or 30d, and not
                    negative
                  rule: self.matches('^[0-9]{1,5}([.][0-9]+)?d([0-9]{1,5}h)?([0-9]{1,5}m)?([0-9]{1,5}s)?$')
                    || self.matches('^[-+]?(0|([0-9.]+([nuµμm]?s|m|h))+)$') && duration(self)
                    >= duration('0s')
              hostname:
                description: |-
                  A CEL expression that gives the kubernetes.io/hostname label of the Node
                  that a target belongs to, or an empty string if there is none. Set either
                  this or nodeName. It can use only `object`, which is the target as the API
                  server stores it. It must give a string.
                  For example: object.spec.nodeSelector["kubernetes.io/hostname"]
                maxLength: 4096
                minLength: 1
                type: string
              maxMissingNodes:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  While more nodes than this are missing, all of the policy's deletions are
                  held. It is a number, or a percentage of the nodes that the targets are
                  bound to, rounded up. The default is 25%.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a number of nodes, or a percentage from 0% to 100%
                  rule: 'type(self) == int ? self >= 0 && self <= 1000000 : self.matches(''^(100|[1-9]?[0-9])%$'')'
              mode:
                description: |-
                  With Auto, a target is deleted when its grace period ends. With Immediate,
                  it is deleted as soon as its node has gone. With Disabled, nothing is
                  deleted. The default comes from the planner's --cleanup-removed-nodes.
                enum:
                - Auto
                - Immediate
                - Disabled
                type: string
              nodeName:
                description: |-
                  A CEL expression that gives the name of the Node that a target belongs to,
                  or an empty string if there is none. Set either this or hostname. It can
                  use only `object`, which is the target as the API server stores it. It must
                  give a string.
                  For example: object.spec.nodeName
                maxLength: 4096
                minLength: 1
                type: string
              podFinalizers:
                description: |-
                  The finalizers to remove from a target's pods once their node has gone, so
                  that those pods can be deleted.
                items:
                  maxLength: 317
                  minLength: 1
                  type: string
                maxItems: 32
                type: array
              target:
                description: The objects to clean up, which are called targets.
                properties:
                  apiVersion:
                    description: The targets' API version, such as v1 or example.com/v1.
                    maxLength: 317
                    pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[a-z]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  kind:
                    description: The targets' kind, such as PersistentVolume.
                    maxLength: 63
                    minLength: 1
                    type: string
                  namespaces:
                    description: |-
                      If set, only objects in these namespaces are targets. An empty list is
                      refused, because it could mean either all or none.
                    items:
                      maxLength: 63
                      minLength: 1
                      type: string
                    maxItems: 256
                    minItems: 1
                    type: array
                  selector:
                    description: If set, only objects with matching labels are targets.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                    x-kubernetes-validations:
                    - message: operator must be In, NotIn, Exists or DoesNotExist
                      rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                        e.operator in [''In'', ''NotIn'', ''Exists'', ''DoesNotExist''])'
                  when:
                    description: |-
                      A CEL expression that is true for each object that is a target. If you
                      leave it out, every selected object is one. It can use only `object`, which
                      is the object as the API server stores it. It must give a bool.
                      For example: has(object.spec.local)
                    maxLength: 4096
                    minLength: 1
                    type: string
                required:
                - apiVersion
                - kind
                type: object
                x-kubernetes-validations:
                - message: Nodes, Namespaces and CustomResourceDefinitions are never
                    cleaned up
                  rule: '!(self.apiVersion == ''v1'' && self.kind in [''Node'', ''Namespace''])
                    && !(self.apiVersion.startsWith(''apiextensions.k8s.io/'') &&
                    self.kind == ''CustomResourceDefinition'')'
            required:
            - target
            type: object
            x-kubernetes-validations:
            - message: set exactly one of nodeName and hostname
              rule: has(self.nodeName) != has(self.hostname)
            - message: deleteClaim is only for PersistentVolumes
              rule: '!has(self.deleteClaim) || !self.deleteClaim || (self.target.apiVersion
                == ''v1'' && self.target.kind == ''PersistentVolume'')'
          status:
            description: The status counts the targets, and lists the deletions that
              are coming.
            properties:
              conditions:
                description: Ready and Degraded.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              deletions:
                description: |-
                  The next twenty deletions, soonest first. In a dry run, these are the
                  deletions that would happen.
                items:
                  description: Deletion is an object that is to be deleted.
                  properties:
                    at:
                      description: When the deletion is due. If this is absent, it
                        is due at once.
                      format: date-time
                      type: string
                    held:
                      description: If something is stopping the deletion, this says
                        what.
                      type: string
                    node:
                      description: The node that the object was bound to.
                      type: string
                    object:
                      description: The object's kind and name.
                      type: string
                  required:
                  - node
                  - object
                  type: object
                maxItems: 20
                type: array
              failures:
                description: |-
                  The first ten targets that are failed, blocked or unbound, each with the
                  reason.
                items:
                  description: TargetFailure says what is wrong with one target.
                  properties:
                    message:
                      description: A description of the failure.
                      type: string
                    object:
                      description: The object's kind and name.
                      type: string
                    reason:
                      description: The kind of failure, in one word.
                      type: string
                  required:
                  - message
                  - object
                  - reason
                  type: object
                maxItems: 10
                type: array
              hold:
                description: |-
                  This is set while maxMissingNodes holds the policy's deletions. Its count
                  includes every missing node.
                properties:
                  fingerprint:
                    description: |-
                      A digest of which nodes those are, so that an approval releases no others.
                      A CleanupPolicy has none, because its id serves that purpose.
                    type: string
                  id:
                    description: |-
                      The id distinguishes this hold from any earlier or later one, so that an
                      approval releases only this one.
                    type: string
                  nodes:
                    description: The number of nodes on which changes are held.
                    format: int32
                    type: integer
                required:
                - id
                - nodes
                type: object
              mode:
                description: |-
                  The mode that is in force, once the planner's --cleanup-removed-nodes is
                  taken into account.
                enum:
                - Auto
                - Immediate
                - Disabled
                type: string
              nextDeadline:
                description: When the first stale target's grace period ends.
                format: date-time
                type: string
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              targets:
                description: The number of targets in each state.
                properties:
                  blocked:
                    description: |-
                      The number of targets, and of their pods, that are being deleted but are
                      kept by finalizers.
                    format: int32
                    type: integer
                  bound:
                    description: The number of targets whose node exists.
                    format: int32
                    type: integer
                  failed:
                    description: |-
                      The number of targets on which an expression fails, or whose record cannot
                      be read. They are left as they are.
                    format: int32
                    type: integer
                  held:
                    description: The number of stale targets whose deletion is held
                      by maxMissingNodes.
                    format: int32
                    type: integer
                  stale:
                    description: |-
                      The number of targets whose node has gone, and that are waiting to be
                      deleted.
                    format: int32
                    type: integer
                  unbound:
                    description: |-
                      The number of targets that have never been seen with an existing node. They
                      are never deleted.
                    format: int32
                    type: integer
                required:
                - blocked
                - bound
                - failed
                - held
                - stale
                - unbound
                type: object
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name is at most 63 characters, as it is part of an annotation
            key on each target
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
