//go:build e2e

// Package e2e runs the built images and the chart on a real kubelet.
package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov/sriovtest"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

const policies = `
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: gpu-count}
spec:
  labels: [{key: example.com/gpus, valueExpression: string(size(gpus))}]
---
apiVersion: nodemuster.io/v1alpha1
kind: DevicePool
metadata: {name: nics}
spec: {select: device.vendorId == "15b3" && has(device.nic), resourceName: example.com/nics}
---
apiVersion: nodemuster.io/v1alpha1
kind: ReadinessRule
metadata: {name: network}
spec:
  conditions: [{type: example.com/NetworkReady, requiredStatus: "True"}]
  enforcementMode: continuous
  taint: {key: readiness.k8s.io/network, effect: NoSchedule}
`

const workload = `
apiVersion: v1
kind: Pod
metadata: {name: workload}
spec:
  containers:
    - name: pause
      image: localhost/nodemuster/pause:e2e
      resources: {limits: {example.com/nics: 2}}
`

const (
	// syntheticRoot is a mount point that sysfs leaves empty, and that the probe's pod can therefore see.
	syntheticRoot      = "/sys/fs/bpf"
	sysrootFlag        = "--sysroot=/host" + syntheticRoot
	probeSyntheticRoot = "--set=probe.extraArgs={" + sysrootFlag + ",--scan-interval=1s}"
)

// scenario follows one install from its start to its removal. Each step builds on those before it.
type scenario struct {
	*testenv.Cluster

	machine *sriovtest.Kernel
}

func TestChart(t *testing.T) {
	s := &scenario{Cluster: startNode(t)}
	for _, step := range []struct {
		name string
		run  func(*scenario, *testing.T)
	}{
		{"the probe reports the real machine", (*scenario).install},
		{"a viewer queries with muster, and with the manual's grpcurl lines", (*scenario).query},
		{"a label, a resource and a gate land", (*scenario).publish},
		{"a pod that wants the resource runs once the gate opens", (*scenario).openGate},
		{"an upgrade behind a closed gate writes nothing", (*scenario).upgrade},
		{"the upgraded services follow the hardware", (*scenario).loseGPU},
		{"the provisioner creates virtual functions", (*scenario).createFunctions},
		{"uninstalling and releasing leave nothing", (*scenario).uninstall},
	} {
		if !t.Run(step.name, func(t *testing.T) {
			s.Cluster = s.For(t)
			defer s.describeOnFailure(t)
			step.run(s, t)
		}) {
			return
		}
	}
}

func (s *scenario) install(*testing.T) {
	s.deleteCRDs() // So that Helm installs them, as for a user.
	s.helm("--set=viewers[0].kind=User,viewers[0].name=viewer", "--set=provisioner.enabled=true")
	s.Apply(`{apiVersion: nodemuster.io/v1alpha1, kind: LabelRule, metadata: {name: scanned},
		spec: {when: size(devices) >= 0, labels: [{key: example.com/scanned, value: "true"}]}}`)
	s.awaitNode(`{.metadata.labels.example\.com/scanned}=true`)
}

func (s *scenario) query(t *testing.T) {
	// A viewer has the fewest rights of anyone who should get through.
	viewer := s.Impersonate("viewer")
	assert.Contains(t, s.Muster("nodes", "--kubeconfig="+viewer), nodeName)

	recipe := manualCommands(t, "security.md", "kubectl -n nodemuster port-forward")
	// The trap ends the port forward, which would otherwise keep the output open.
	script := fmt.Sprintf("set -e; trap 'kill $!' EXIT; cd %q; export KUBECONFIG=%q\n%s", t.TempDir(), viewer, recipe)
	answer, err := s.Exec(t.Context(), script, "bash")
	require.NoError(t, err)
	assert.Contains(t, answer, `"`+nodeName+`"`)
}

func (s *scenario) mountMachine(t *testing.T) {
	require.NoError(t, syscall.Mount("tmpfs", syntheticRoot, "tmpfs", 0, "mode=755"))
	var err error
	s.machine, err = sriovtest.New(syntheticRoot, sysfstest.GPUServer())
	require.NoError(t, err)
}

func (s *scenario) publish(t *testing.T) {
	s.mountMachine(t)
	s.helm(probeSyntheticRoot, "--set=provisioner.extraArgs={"+sysrootFlag+"}")

	s.Apply(policies)
	s.awaitNode(`{.metadata.labels.example\.com/gpus}=8`)
	s.awaitNode(`{.status.allocatable.example\.com/nics}=8`)
	s.awaitNode(`{.spec.taints[0].key}=readiness.k8s.io/network`)
}

func (s *scenario) openGate(t *testing.T) {
	s.Apply(workload)
	s.Kubectl("wait", "pod/workload", "--for=condition=PodScheduled=false")
	assert.Contains(t, s.Kubectl("get", "pod/workload", "--output=jsonpath={.status.conditions[0].message}"), "untolerated taint")

	s.setNetworkReady("True")
	s.Kubectl("wait", "pod/workload", "--for=condition=Ready", "--timeout=2m")
}

func (s *scenario) upgrade(t *testing.T) {
	s.setNetworkReady("False")
	s.awaitNode(`{.spec.taints[0].key}=readiness.k8s.io/network`)
	oldPods, before := s.pods(), s.lastWrites(t)
	require.NotEmpty(t, before)
	// The times of managed fields are in whole seconds.
	time.Sleep(time.Second)

	s.helm("--set=logLevel=debug")
	for _, pod := range oldPods {
		s.Kubectl("wait", "--namespace="+testenv.Namespace, pod, "--for=delete", "--timeout=2m")
	}
	s.awaitLeader("labelrule/scanned")

	assert.Len(t, s.pods(), 6)
	assert.Equal(t, before, s.lastWrites(t))
}

// awaitLeader edits a LabelRule to no effect, because its status then shows that a leader has been through the node.
func (s *scenario) awaitLeader(rule string) {
	generation := s.Kubectl("patch", rule, "--type=merge", "--output=jsonpath={.metadata.generation}",
		fmt.Sprintf(`--patch={"spec": {"when": "size(devices) > -%d"}}`, time.Now().UnixNano()))
	s.Kubectl("wait", rule, "--for=jsonpath={.status.observedGeneration}="+generation, "--timeout=1m")
	s.Kubectl("wait", rule, "--for=jsonpath={.status.nodes.converged}=1", "--timeout=1m")
}

func (s *scenario) loseGPU(t *testing.T) {
	require.NoError(t, s.machine.Change(func(tree *sysfstest.Tree) error { return tree.Remove(sysfstest.GPUAddress(3)) }))
	s.awaitNode(`{.metadata.labels.example\.com/gpus}=7`)
}

func (s *scenario) createFunctions(t *testing.T) {
	var kernel sync.WaitGroup
	t.Cleanup(kernel.Wait)
	kernel.Go(func() { assert.NoError(t, s.machine.Watch(t.Context())) })
	s.ApplyPolicy(v1alpha1.KindNICPolicy, "vfs", `sriov: {select: 'device.pciAddress == "`+sysfstest.InfiniBandAddress(0)+`"', numVfs: 2}`)
	s.awaitNode(`{.status.capacity.example\.com/nics}=10`)

	assert.NotContains(t, s.logs(), "forbidden", "the chart's rights suffice")
	assert.Equal(t, "0 0 0 0 0 0", s.Kubectl("get", "pods", "--namespace="+testenv.Namespace, "--output=jsonpath={..restartCount}"))
}

func (s *scenario) uninstall(t *testing.T) {
	_, err := s.Exec(t.Context(), "", "helm", "uninstall", "nodemuster", "--namespace="+testenv.Namespace, "--cascade=foreground", "--wait")
	require.NoError(t, err)
	s.Muster("release")
	s.deleteCRDs()

	assert.Empty(t, s.Kubectl("get", "--all-namespaces", "--output=name", "--selector=app.kubernetes.io/name=nodemuster",
		"pods,services,secrets,configmaps,serviceaccounts,resourcequotas,clusterroles,clusterrolebindings,validatingadmissionpolicies"))
	node := s.Node(nodeName)
	assert.Empty(t, node.Spec.Taints)
	assert.NotContains(t, node.Status.Capacity, corev1.ResourceName("example.com/nics"))
	assert.NotRegexp(t, `example\.com|nodemuster`, fmt.Sprint(node.Labels, node.Annotations))
}

// manualCommands returns the block of commands on a page of the manual that starts with the given words.
func manualCommands(t *testing.T, page, start string) string {
	text, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", page))
	require.NoError(t, err)
	block := regexp.MustCompile("(?s)```sh\n(" + regexp.QuoteMeta(start) + ".*?)```").FindSubmatch(text)
	require.NotNil(t, block, "%s has no commands that start with %q", page, start)
	return string(block[1])
}

func (s *scenario) helm(flags ...string) {
	s.Helm(append(flags, "--wait", "--timeout=3m", "--reuse-values")...)
}

func (s *scenario) deleteCRDs() { s.Kubectl("delete", "--filename="+testenv.Chart()+"/crds") }

func (s *scenario) awaitNode(condition string) {
	s.Kubectl("wait", "node/"+nodeName, "--for=jsonpath="+condition, "--timeout=1m")
}

func (s *scenario) setNetworkReady(status corev1.ConditionStatus) {
	s.SetNodeCondition("example.com/NetworkReady", status, nodeName)
}

func (s *scenario) pods() []string {
	return strings.Fields(s.Kubectl("get", "pods", "--namespace="+testenv.Namespace, "--output=name"))
}

func (s *scenario) logs() string {
	return s.Kubectl("logs", "--namespace="+testenv.Namespace, "--selector=app.kubernetes.io/name=nodemuster", "--prefix", "--tail=60", "--ignore-errors")
}

// lastWrites tells our writes from the kubelet's, which go on all the time.
func (s *scenario) lastWrites(t *testing.T) (writes []string) {
	t.Helper()
	for _, entry := range s.Node(nodeName).ManagedFields {
		if strings.Contains(entry.Manager, "muster") {
			text, err := json.Marshal(entry)
			require.NoError(t, err)
			writes = append(writes, string(text))
		}
	}
	return writes
}

func (s *scenario) describeOnFailure(t *testing.T) {
	if t.Failed() {
		t.Log(s.Kubectl("get", "pods,events", "--all-namespaces"))
		t.Log(s.logs())
	}
}
