# The DeviceNetwork CRD of release 0.2.0, without its descriptions.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations: {controller-gen.kubebuilder.io/version: v0.22.0}
  name: devicenetworks.nodemuster.io
spec:
  group: nodemuster.io
  names:
    categories: [nodemuster]
    kind: DeviceNetwork
    listKind: DeviceNetworkList
    plural: devicenetworks
    singular: devicenetwork
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - {jsonPath: .spec.resourceName, name: Resource, type: string}
    - {jsonPath: .status.attachment, name: Attachment, type: string}
    - {jsonPath: '.status.conditions[?(@.type=="Ready")].status', name: Ready, type: string}
    - {jsonPath: '.status.conditions[?(@.type=="Ready")].reason', name: Reason, type: string}
    - {jsonPath: .spec.dryRun, name: Dry-Run, type: boolean}
    - {jsonPath: .metadata.creationTimestamp, name: Age, type: date}
    name: v1alpha1
    schema:
      openAPIV3Schema:
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            properties:
              capabilities:
                additionalProperties: {type: boolean}
                maxProperties: 32
                type: object
              dryRun: {type: boolean}
              hostDevice:
                properties:
                  device: {maxLength: 127, minLength: 1, type: string}
                  pciAddress: {pattern: '^[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$', type: string}
                type: object
                x-kubernetes-validations:
                - {message: 'set device or pciAddress, not both', rule: '!has(self.device) || !has(self.pciAddress)'}
              infiniband:
                properties:
                  linkState:
                    enum: [auto, enable, disable]
                    type: string
                type: object
              ipam: {type: object, x-kubernetes-preserve-unknown-fields: true}
              metaPlugins:
                items:
                  properties:
                    type: {maxLength: 255, pattern: '^[^/\\]+$', type: string}
                  required: [type]
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              networkNamespace: {maxLength: 63, pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$', type: string}
              ovs:
                properties:
                  bridge: {maxLength: 255, minLength: 1, type: string}
                  interfaceType: {maxLength: 255, type: string}
                  mtu: {format: int32, maximum: 65535, minimum: 0, type: integer}
                  trunk:
                    items:
                      properties:
                        id: {format: int32, maximum: 4095, minimum: 0, type: integer}
                        maxID: {format: int32, maximum: 4095, minimum: 0, type: integer}
                        minID: {format: int32, maximum: 4095, minimum: 0, type: integer}
                      type: object
                      x-kubernetes-validations:
                      - {message: 'set id, or minID and maxID', rule: has(self.minID) == has(self.maxID) && (has(self.id) || has(self.minID))}
                      - {message: minID must not be above maxID, rule: '!has(self.minID) || !has(self.maxID) || self.minID <= self.maxID'}
                    maxItems: 4096
                    type: array
                    x-kubernetes-list-type: atomic
                  vlan: {format: int32, maximum: 4095, minimum: 0, type: integer}
                type: object
              resourceName:
                maxLength: 317
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                type: string
                x-kubernetes-validations:
                - {message: 'must have its prefix, as in example.com/vfs', rule: self.contains('/')}
                - {message: keys under nodemuster.io are nodemuster's own, rule: '!self.startsWith(''nodemuster.io/'') && !self.contains(''.nodemuster.io/'')'}
              sriov:
                properties:
                  linkState:
                    enum: [auto, enable, disable]
                    type: string
                  logFile: {maxLength: 4096, type: string}
                  logLevel:
                    enum: [panic, error, warning, info, debug]
                    type: string
                  maxTxRate: {format: int32, minimum: 0, type: integer}
                  minTxRate: {format: int32, minimum: 0, type: integer}
                  spoofChk:
                    enum: ['on', 'off']
                    type: string
                  trust:
                    enum: ['on', 'off']
                    type: string
                  vlan: {format: int32, maximum: 4094, minimum: 0, type: integer}
                  vlanProto:
                    enum: [802.1q, 802.1Q, 802.1ad, 802.1AD]
                    type: string
                  vlanQoS: {format: int32, maximum: 7, minimum: 0, type: integer}
                type: object
                x-kubernetes-validations:
                - {message: minTxRate must not be above maxTxRate, rule: '!has(self.minTxRate) || !has(self.maxTxRate) || self.maxTxRate == 0
                    || self.minTxRate <= self.maxTxRate'}
                - {message: vlanQoS and 802.1ad need a vlan, rule: 'has(self.vlan) && self.vlan > 0 || (!has(self.vlanQoS) || self.vlanQoS ==
                    0) && (!has(self.vlanProto) || self.vlanProto in [''802.1q'', ''802.1Q''])'}
              takeOver: {type: boolean}
            type: object
            x-kubernetes-validations:
            - {message: 'set exactly one of sriov, infiniband, ovs and hostDevice', rule: '[has(self.sriov), has(self.infiniband), has(self.ovs),
                has(self.hostDevice)].exists_one(set, set)'}
            - {message: 'set resourceName, unless ovs.bridge, hostDevice.device or hostDevice.pciAddress says what to attach', rule: has(self.resourceName)
                || has(self.ovs) && has(self.ovs.bridge) || has(self.hostDevice) && (has(self.hostDevice.device) || has(self.hostDevice.pciAddress))}
          status:
            properties:
              attachment: {type: string}
              attachmentUID: {type: string}
              conditions:
                items:
                  properties:
                    lastTransitionTime: {format: date-time, type: string}
                    message: {maxLength: 32768, type: string}
                    observedGeneration: {format: int64, minimum: 0, type: integer}
                    reason: {maxLength: 1024, minLength: 1, pattern: '^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$', type: string}
                    status:
                      enum: ['True', 'False', Unknown]
                      type: string
                    type: {maxLength: 316, pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$',
                      type: string}
                  required: [lastTransitionTime, message, reason, status, type]
                  type: object
                type: array
                x-kubernetes-list-map-keys: [type]
                x-kubernetes-list-type: map
              observedGeneration: {format: int64, type: integer}
              renderedConfig: {type: string}
            type: object
        required: [spec]
        type: object
    served: true
    storage: true
    subresources:
      status: {}
