package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

const showNodes = `get nodes -o custom-columns=NAME:.metadata.name,GPUS:.metadata.labels.example\.com/gpu\.count,` +
	`INFINIBAND:.status.allocatable.example\.com/infiniband,TAINTS:.spec.taints[*].key`

func (d *demo) showNodes() { fmt.Print(d.Kubectl(strings.Fields(showNodes)...)) }

func (d *demo) publish() {
	say("The nodes, before any policy.")
	d.showNodes()
	say("Label the GPU nodes, publish their InfiniBand NICs, and gate them on losing a device.")
	const files = "-f deploy/examples/gpu-labels.yaml -f deploy/examples/pool-infiniband.yaml -f deploy/examples/gate-missing-devices.yaml"
	d.muster("plan " + files)
	d.kubectl("apply " + files)
	for _, name := range servers {
		d.await("get node "+name+` -o jsonpath={.status.allocatable.example\.com/infiniband}`, "8")
	}
	d.showNodes()
}

func (d *demo) loseGPU() {
	const taints = "get node gpu-2 -o jsonpath={.spec.taints[*].key}"
	gpu := sysfstest.GPUAddress(3)
	say("A GPU of gpu-2 falls off the bus.")
	testenv.Check(d.t, d.trees["gpu-2"].FallOffBus(gpu))
	d.await(taints, "readiness.k8s.io/all-devices")
	d.showNodes()
	d.muster("explain gpu-2")
	say("It comes back.")
	testenv.Check(d.t, d.trees["gpu-2"].Restore(gpu))
	d.await(taints, "")
	d.showNodes()
}

func (d *demo) findOutlier() {
	say("A fifth server arrives with seven GPUs and a slow InfiniBand port. It has lost nothing, so no gate closes, but it is unlike the others.")
	tree := testenv.WriteMachine(d.t, sysfstest.GPUServer())
	testenv.Check(d.t, errors.Join(tree.Remove(sysfstest.GPUAddress(6)), tree.SlowPort(sysfstest.InfiniBandAddress(1), 200)))
	d.join("gpu-5", gpuServer, "--sysroot="+tree.Root)
	d.await(`get node gpu-5 -o jsonpath={.metadata.labels.example\.com/gpu\.count}`, "7")
	d.muster("outliers")
}

func (d *demo) logXid() {
	const taints = "get node gpu-4 -o jsonpath={.spec.taints[*].key}"
	say("Gate on faults too. Then the kernel of gpu-4 logs Xid 48, an uncorrectable memory error.")
	d.kubectl("apply -f deploy/examples/gate-health.yaml")
	d.logs["gpu-4"].Xid(sysfstest.GPUAddress(5), 48, "An uncorrectable double bit error (DBE) has been detected on GPU")
	d.await(taints, "readiness.k8s.io/health")
	d.muster("nodes")
	say("That lasts until the machine reboots, or until someone resets the GPU and says so.")
	d.muster("accept gpu-4")
	d.await(taints, "")
}

func (d *demo) makeTypo() {
	const degraded = `get labelrule gpus -o jsonpath={.status.conditions[?(@.type=="Degraded")]`
	say(`Someone types "10DE" for "10de" in the label rule, which then matches no node, and applies it without a plan.`)
	example, err := os.ReadFile(testenv.Example("gpu-labels"))
	testenv.Check(d.t, err)
	d.kubectl("apply -f " + d.WriteFile("typo-*.yaml", strings.Replace(string(example), "10de", "10DE", 1)))
	d.await(degraded+".reason}", "MaxRemovals")
	say("No node has lost anything, and the rule's status says why.")
	d.showNodes()
	d.kubectl("get labelrules")
	fmt.Println("Degraded:", d.Kubectl(strings.Fields(degraded+".message}")...))
	say("Correcting the rule ends the hold.")
	d.kubectl("apply -f deploy/examples/gpu-labels.yaml")
	d.await(degraded+".reason}", "AsExpected")
	d.kubectl("get labelrules")
}

func (d *demo) cleanUp() {
	say("A storage backend is pinned to gpu-3, which then leaves. After a grace period of 5 s the backend goes too.")
	d.InstallCRDs(testenv.BackendCRD)
	d.Apply(`{apiVersion: example.com/v1, kind: Backend, metadata: {name: scratch}, spec: {nodeName: gpu-3}}
---
apiVersion: nodemuster.io/v1alpha1
kind: CleanupPolicy
metadata: {name: backends}
spec: {target: {apiVersion: example.com/v1, kind: Backend}, nodeName: object.spec.nodeName, gracePeriod: 5s}`)
	d.await("get cleanuppolicy backends -o jsonpath={.status.targets.bound}", "1")
	d.kubectl("delete node gpu-3")
	d.await("get backends -o name", "")
	d.await("get events --field-selector involvedObject.name=scratch,reason=Deleted -o jsonpath={.items[*].reason}", "Deleted")
	d.kubectl("get events --field-selector involvedObject.name=scratch -o custom-columns=REASON:.reason,MESSAGE:.message")
}

func (d *demo) network() {
	say("An SR-IOV network becomes a Multus attachment.")
	d.InstallCRDs(testenv.MultusCRD)
	d.kubectl("apply -f deploy/examples/network-sriov.yaml")
	d.kubectl("wait --for=condition=Ready devicenetwork/storage")
	d.kubectl("get network-attachment-definitions -o custom-columns=NAME:.metadata.name,CONFIG:.spec.config")
}
