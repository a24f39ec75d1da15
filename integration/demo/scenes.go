package main

import (
	"context"
	"fmt"

	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

const showNodes = `get nodes -o custom-columns=NAME:.metadata.name,GPUS:.metadata.labels.example\.com/gpu\.count,` +
	`INFINIBAND:.status.allocatable.example\.com/infiniband,TAINTS:.spec.taints[*].key`

func (s *stage) showNodes(ctx context.Context) {
	if output := s.kubectl(ctx, showNodes); s.err == nil {
		fmt.Print(output)
	}
}

func (s *stage) publish(ctx context.Context) {
	s.say("The nodes, before any policy.")
	s.showNodes(ctx)
	s.say("Label the GPU nodes, publish their InfiniBand NICs, and gate them on losing a device.")
	const files = "-f deploy/examples/gpu-labels.yaml -f deploy/examples/pool-infiniband.yaml -f deploy/examples/gate-missing-devices.yaml"
	s.muster(ctx, "plan "+files)
	s.show(ctx, "apply "+files)
	for _, name := range servers {
		s.await(ctx, "get node "+name+` -o jsonpath={.status.allocatable.example\.com/infiniband}`, "8")
	}
	s.showNodes(ctx)
}

func (s *stage) loseGPU(ctx context.Context) {
	const taints = "get node gpu-2 -o jsonpath={.spec.taints[*].key}"
	gpu := sysfstest.GPUAddress(3)
	s.say("A GPU of gpu-2 falls off the bus.")
	s.do(func() error { return s.trees["gpu-2"].FallOffBus(gpu) })
	s.await(ctx, taints, "readiness.k8s.io/all-devices")
	s.showNodes(ctx)
	s.muster(ctx, "explain gpu-2")
	s.say("It comes back.")
	s.do(func() error { return s.trees["gpu-2"].Restore(gpu) })
	s.await(ctx, taints, "")
	s.showNodes(ctx)
}

func (s *stage) cleanUp(ctx context.Context) {
	s.say("A storage backend is pinned to gpu-3, which then leaves. After a grace period of 5 s the backend goes too.")
	s.do(func() error { return s.InstallCRDs(ctx, "integration/cleanup/testdata/backends.yaml") })
	s.apply(ctx, `{apiVersion: example.com/v1, kind: Backend, metadata: {name: scratch}, spec: {nodeName: gpu-3}}
---
apiVersion: nodemuster.io/v1alpha1
kind: CleanupPolicy
metadata: {name: backends}
spec: {target: {apiVersion: example.com/v1, kind: Backend}, nodeName: object.spec.nodeName, gracePeriod: 5s}`)
	s.await(ctx, "get cleanuppolicy backends -o jsonpath={.status.targets.bound}", "1")
	s.show(ctx, "delete node gpu-3")
	s.await(ctx, "get backends -o name", "")
	s.await(ctx, "get events --field-selector involvedObject.name=scratch,reason=Deleted -o jsonpath={.items[*].reason}", "Deleted")
	s.show(ctx, "get events --field-selector involvedObject.name=scratch -o custom-columns=REASON:.reason,MESSAGE:.message")
}

func (s *stage) network(ctx context.Context) {
	s.say("An SR-IOV network becomes a Multus attachment.")
	s.do(func() error { return s.InstallCRDs(ctx, "integration/network/testdata/multus-crd.yaml") })
	s.show(ctx, "apply -f deploy/examples/network-sriov.yaml")
	s.show(ctx, "wait --for=condition=Ready devicenetwork/storage")
	s.show(ctx, "get network-attachment-definitions -o custom-columns=NAME:.metadata.name,CONFIG:.spec.config")
}
