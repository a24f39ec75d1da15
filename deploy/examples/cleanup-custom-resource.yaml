# Deletes a storage system's Backend once its node has left for good, and frees
# its pods from the finalizer that would keep them Terminating forever.
#
# The chart must grant both kinds:
#   cleanupKinds:
#     - {apiGroup: example.com, resource: backends}
#     - {apiGroup: "", resource: pods}
apiVersion: nodemuster.io/v1alpha1
kind: CleanupPolicy
metadata:
  name: backends
spec:
  target: {apiVersion: example.com/v1, kind: Backend}
  # A Backend that is not placed yet gives an empty name, and is left alone.
  nodeName: object.?spec.nodeName.orValue("")
  gracePeriod: 24h
  cloudGracePeriod: 30m
  podFinalizers: [example.com/do-not-force-delete]
