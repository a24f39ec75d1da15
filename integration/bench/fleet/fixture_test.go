// Package fleet measures the main job, with the real binaries and a real API server unless it says otherwise.
package fleet

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/bench/mixed"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/services/planner/cache"
)

const (
	gateKey  = "example.com/unhealthy"
	roundKey = "example.com/round"
	timeout  = 15 * time.Minute
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // Thousands of probes would each log the restart.
	m.Run()
}

// roundRule labels every node from its hardware, so a new round is a rollout to the whole fleet, which the
// default maxRemovals would hold.
func roundRule(round int) string {
	return testenv.Manifest(v1alpha1.KindLabelRule, "round", fmt.Sprintf(`when: size(devices) > 0, maxRemovals: 100%%, labels: [{key: %s, value: "%d"}]`, roundKey, round))
}

// rules gives count rules: the round rule, a pool and a gate, and then more, of which a tenth are pools, a
// tenth gates and the rest label rules. Each of the others sets something on a fifth to a half of the fleet.
func rules(count int) []string {
	all := []string{
		roundRule(0),
		testenv.Manifest(v1alpha1.KindDevicePool, "nics", `select: has(device.nic), resourceName: example.com/nics, annotation: example.com/nics`),
		testenv.Manifest(v1alpha1.KindReadinessRule, "healthy", `conditions: [{type: `+mixed.Healthy+`, requiredStatus: "True"}], taint: {key: `+gateKey+`, effect: NoSchedule}`),
	}
	for i := len(all); i < count; i++ {
		kind, spec := v1alpha1.KindLabelRule, `when: '`+[]string{`size(gpus) > 0`, `nics.exists(n, n.nic.numVfs > 0)`, `size(devices) == 1`}[i%3]+
			`', labels: [{key: example.com/rule-#, valueExpression: string(size(devices))}]`
		switch i % 10 {
		case 0:
			kind, spec = v1alpha1.KindDevicePool, `select: has(device.gpu), resourceName: example.com/pool-#`
		case 5:
			kind, spec = v1alpha1.KindReadinessRule, `checks: [{name: c, expression: size(gpus) <= 8}], taint: {key: example.com/gate-#, effect: NoExecute}`
		}
		all = append(all, testenv.Manifest(kind, fmt.Sprint("rule-", i), strings.ReplaceAll(spec, "#", strconv.Itoa(i))))
	}
	return all
}

// fixture is a cluster whose nodes have joined with the gate's taint, and a watch on them.
type fixture struct {
	*testenv.Cluster

	b    *testing.B
	size int
	// varied makes every machine differ a little.
	varied            bool
	executor, planner *testenv.Service

	changed *sync.Cond
	nodes   map[string]nodeState
	counts  map[nodeState]int
}

type nodeState struct {
	round   string
	tainted bool
}

func newFixture(b *testing.B, size, ruleCount int) *fixture {
	f := &fixture{
		Cluster: testenv.Start(b), b: b, size: size,
		changed: sync.NewCond(new(sync.Mutex)), nodes: map[string]nodeState{}, counts: map[nodeState]int{},
	}
	f.join(0, size)
	if ruleCount > 0 {
		f.Apply(strings.Join(rules(ruleCount), ""))
	}
	binary := rest.CopyConfig(f.Config)
	binary.ContentType = runtime.ContentTypeProtobuf
	go cache.Watch(b.Context(), kubernetes.NewForConfigOrDie(binary).CoreV1().Nodes(), cache.Handler[nodeState]{
		Prune: func(object runtime.Object) nodeState {
			node := object.(*corev1.Node)
			return nodeState{node.Labels[roundKey], testenv.HasTaint(node, gateKey)}
		},
		Set:    func(name string, state nodeState) { f.see(name, &state) },
		Delete: func(name string) { f.see(name, nil) },
	})
	f.await(func() bool { return len(f.nodes) == size })
	return f
}

func (f *fixture) join(first, end int) {
	mixed.Register(f.b, f.Client, first, end, corev1.Taint{Key: gateKey, Effect: corev1.TaintEffectNoSchedule})
}

func (f *fixture) see(name string, state *nodeState) {
	f.changed.L.Lock()
	defer f.changed.L.Unlock()
	if earlier, known := f.nodes[name]; known {
		f.counts[earlier]--
		delete(f.nodes, name)
	}
	if state != nil {
		f.nodes[name] = *state
		f.counts[*state]++
	}
	f.changed.Broadcast()
}

func (f *fixture) await(holds func() bool) {
	ctx, cancel := context.WithTimeout(f.b.Context(), timeout)
	defer cancel()
	defer context.AfterFunc(ctx, f.changed.Broadcast)()
	f.changed.L.Lock()
	defer f.changed.L.Unlock()
	for !holds() {
		require.NoError(f.b, ctx.Err(), "the nodes are %v", f.counts)
		f.changed.Wait()
	}
}

// awaitRound waits until every node has that round's label and is open.
func (f *fixture) awaitRound(round int) {
	f.await(func() bool { return f.counts[nodeState{round: strconv.Itoa(round)}] == f.size })
}

// runJob starts the services and a probe for each node, and reports what it takes to publish and open every node.
func (f *fixture) runJob() {
	hardware := mixed.Hardware(f.b, (*sysfstest.Tree).AddHost)
	if f.varied {
		hardware = mixed.Varied(hardware)
	}
	inventories, credentials := make([]*pb.Inventory, f.size), make([]rpc.ClientOptions, f.size)
	for i := range credentials {
		inventories[i], credentials[i] = hardware(i), f.Credentials(rpc.Planner, rpc.Probe.Name, mixed.Name(i))
	}

	before, began := f.Requests(), time.Now()
	f.planner, f.executor = f.StartServices("--warm-up=10m")
	for i := range f.size {
		probe := testenv.SimulateProbes(f.b, f.planner.Address, credentials[i])
		require.NoError(f.b, probe.Set(mixed.Name(i), inventories[i]))
	}
	f.awaitRound(0)
	f.b.ReportMetric(time.Since(began).Seconds(), "job-s")
	f.b.ReportMetric(float64(requestsBesidesLeases(f.Requests().Since(before)))/float64(f.size), "requests/node")
	f.b.ReportMetric(peakMiB(f.b, f.planner), "planner-MiB")
	f.b.ReportMetric(peakMiB(f.b, f.executor), "executor-MiB")
	f.b.ReportMetric(cpuSeconds(f.b, f.planner)+cpuSeconds(f.b, f.executor), "cpu-s")
	f.b.ReportMetric(0, "ns/op")
}

func requestsBesidesLeases(requests testenv.Requests) (sum int) {
	for request, count := range requests {
		if request.Verb != "WATCH" && request.Resource != "leases" && request.Resource != "" {
			sum += count
		}
	}
	return sum
}

func peakMiB(b *testing.B, service *testenv.Service) float64 {
	process, err := procfs.NewProc(service.PID())
	require.NoError(b, err)
	status, err := process.NewStatus()
	require.NoError(b, err)
	return float64(status.VmHWM >> 20)
}

func cpuSeconds(b *testing.B, service *testenv.Service) float64 {
	process, err := procfs.NewProc(service.PID())
	require.NoError(b, err)
	stat, err := process.Stat()
	require.NoError(b, err)
	return stat.CPUTime()
}

// setHealthy patches a node's condition, and returns how long it took from then until its gate followed.
func (f *fixture) setHealthy(i int, healthy bool) time.Duration {
	began := time.Now()
	f.SetNodeCondition(mixed.Healthy, map[bool]corev1.ConditionStatus{true: "True", false: "False"}[healthy], mixed.Name(i))
	f.await(func() bool { return f.nodes[mixed.Name(i)].tainted != healthy })
	return time.Since(began)
}

func reportPercentiles(b *testing.B, name string, waits []time.Duration) {
	slices.Sort(waits)
	b.ReportMetric(waits[len(waits)/2].Seconds()*1000, name+"-p50-ms")
	b.ReportMetric(waits[len(waits)*99/100].Seconds()*1000, name+"-p99-ms")
}
