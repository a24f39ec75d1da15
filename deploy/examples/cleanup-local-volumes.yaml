# Deletes a local PersistentVolume, and the claim that is bound to it, once its
# machine has left for good, so that a StatefulSet can start afresh elsewhere.
#
# A Node that stays deleted for 24 hours, or for 30 minutes on AWS and OCI, is taken to have left for good.
# If your machines can come back later than that with their disks, set a longer gracePeriod.
#
# The chart must grant both kinds:
#   cleanupKinds:
#     - {apiGroup: "", resource: persistentvolumes}
#     - {apiGroup: "", resource: persistentvolumeclaims}
apiVersion: nodemuster.io/v1alpha1
kind: CleanupPolicy
metadata:
  name: local-volumes
spec:
  target:
    apiVersion: v1
    kind: PersistentVolume
    when: has(object.spec.local)
  # Only a volume that exactly one host can reach. Any other gives an empty name, and is left alone.
  hostname: |
    cel.bind(terms, object.spec.nodeAffinity.required.nodeSelectorTerms,
      cel.bind(hosts, terms[0].?matchExpressions.orValue([])
          .filter(e, e.key == "kubernetes.io/hostname" && e.operator == "In")
          .map(e, e.values).flatten(),
        size(terms) == 1 && size(hosts) == 1 ? hosts[0] : ""))
  deleteClaim: true
  # A new machine under the old name does not have the old disks.
  deleteIfReplaced: true
