apiVersion: v2
name: nodemuster
description: Labels, device pools, readiness gates, cleanup and networks for GPU and RDMA nodes, from the hardware that is in them
type: application
version: 0.3.0
appVersion: 0.3.0
# Tokens name their node, and ValidatingAdmissionPolicy is stable, from 1.30.
kubeVersion: ">=1.30.0-0"
