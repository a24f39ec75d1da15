// Package fleet measures the main job, with the real binaries and a real API server unless it says otherwise.
package fleet

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/nodemuster/nodemuster/integration/bench/mixed"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/report/simulate"
	"github.com/nodemuster/nodemuster/services/planner/cache"
)

const (
	gateKey  = "example.com/unhealthy"
	roundKey = "example.com/round"
	patience = 15 * time.Minute
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // Thousands of probes would each log the restart.
	m.Run()
}

// roundRule labels every node from its hardware, so a new round is a rollout to the whole fleet.
func roundRule(round int) string {
	return manifest("LabelRule", "round", fmt.Sprintf(`when: size(devices) > 0, labels: [{key: %s, value: "%d"}]`, roundKey, round))
}

// rules gives count rules: the round rule, a pool and a gate, and then more, of which a tenth are pools, a
// tenth gates and the rest label rules. Each of the others sets something on a fifth to a half of the fleet.
func rules(count int) []string {
	all := []string{
		roundRule(0),
		manifest("DevicePool", "nics", `select: has(device.nic), resourceName: example.com/nics, annotation: example.com/nics`),
		manifest("ReadinessRule", "healthy", `conditions: [{type: `+mixed.Healthy+`, requiredStatus: "True"}], taint: {key: `+gateKey+`, effect: NoSchedule}`),
	}
	for i := len(all); i < count; i++ {
		kind, spec := "LabelRule", `when: '`+[]string{`size(gpus) > 0`, `nics.exists(n, n.nic.numVfs > 0)`, `size(devices) == 1`}[i%3]+
			`', labels: [{key: example.com/rule-#, valueExpression: string(size(devices))}]`
		switch i % 10 {
		case 0:
			kind, spec = "DevicePool", `select: has(device.gpu), resourceName: example.com/pool-#`
		case 5:
			kind, spec = "ReadinessRule", `checks: [{name: c, expression: size(gpus) <= 8}], taint: {key: example.com/gate-#, effect: NoExecute}`
		}
		all = append(all, manifest(kind, fmt.Sprint("rule-", i), strings.ReplaceAll(spec, "#", strconv.Itoa(i))))
	}
	return all
}

func manifest(kind, name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: nodemuster.io/v1alpha1, kind: %s, metadata: {name: %s}, spec: {%s}}\n", kind, name, spec)
}

// site is a cluster whose nodes have joined with the gate's taint, and a watch on them.
type site struct {
	*clustertest.Cluster

	b                 *testing.B
	size              int
	executor, planner *testenv.Service

	changed *sync.Cond
	nodes   map[string]nodeState
	counts  map[nodeState]int
}

type nodeState struct {
	round   string
	tainted bool
}

func newSite(b *testing.B, size, ruleCount int) *site {
	s := &site{
		Cluster: clustertest.Start(b), b: b, size: size,
		changed: sync.NewCond(new(sync.Mutex)), nodes: map[string]nodeState{}, counts: map[nodeState]int{},
	}
	s.join(0, size)
	if ruleCount > 0 {
		s.Apply(strings.Join(rules(ruleCount), ""))
	}
	binary := rest.CopyConfig(s.Config)
	binary.ContentType = runtime.ContentTypeProtobuf
	go cache.Watch(b.Context(), kubernetes.NewForConfigOrDie(binary).CoreV1().Nodes(), cache.Handler[nodeState]{
		Prune: func(object runtime.Object) nodeState {
			node := object.(*corev1.Node)
			return nodeState{node.Labels[roundKey], slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == gateKey })}
		},
		Set:    func(name string, state nodeState) { s.see(name, &state) },
		Delete: func(name string) { s.see(name, nil) },
	})
	s.await(func() bool { return len(s.nodes) == size })
	return s
}

func (s *site) join(first, end int) {
	mixed.Register(s.b, s.Client, first, end, corev1.Taint{Key: gateKey, Effect: corev1.TaintEffectNoSchedule})
}

func (s *site) see(name string, state *nodeState) {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	if earlier, known := s.nodes[name]; known {
		s.counts[earlier]--
		delete(s.nodes, name)
	}
	if state != nil {
		s.nodes[name] = *state
		s.counts[*state]++
	}
	s.changed.Broadcast()
}

func (s *site) await(holds func() bool) {
	ctx, cancel := context.WithTimeout(s.b.Context(), patience)
	defer cancel()
	defer context.AfterFunc(ctx, s.changed.Broadcast)()
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	for !holds() {
		require.NoError(s.b, ctx.Err(), "the nodes are %v", s.counts)
		s.changed.Wait()
	}
}

// awaitRound waits until every node has that round's label and is open.
func (s *site) awaitRound(round int) {
	s.await(func() bool { return s.counts[nodeState{round: strconv.Itoa(round)}] == s.size })
}

// runJob starts the services and a probe for each node, and reports what it takes to publish and open every node.
func (s *site) runJob() {
	hardware, credentials := mixed.Hardware(s.b), make([]rpc.ClientOptions, s.size)
	mixed.Each(s.b, 0, s.size, func(i int) (err error) {
		credentials[i], err = s.ProbeCredentials(s.b.Context(), mixed.Name(i))
		return err
	})

	before, began := s.Requests(), time.Now()
	s.executor = s.StartExecutor()
	s.planner = s.StartPlanner("--executor="+s.executor.Address, "--warm-up=10m")
	for i := range s.size {
		probe := simulate.NewFleet(func(options ...grpc.DialOption) (*grpc.ClientConn, error) {
			return credentials[i].Dial(rpc.Planner, s.planner.Address, options...)
		})
		s.b.Cleanup(probe.Close)
		require.NoError(s.b, probe.Set(mixed.Name(i), hardware(i)))
	}
	s.awaitRound(0)
	s.b.ReportMetric(time.Since(began).Seconds(), "job-s")
	s.b.ReportMetric(float64(requestsBesidesLeases(s.Requests().Since(before)))/float64(s.size), "requests/node")
	s.b.ReportMetric(peakMiB(s.b, s.planner), "planner-MiB")
	s.b.ReportMetric(peakMiB(s.b, s.executor), "executor-MiB")
	s.b.ReportMetric(0, "ns/op")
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
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", service.PID()))
	require.NoError(b, err)
	kib, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindSubmatch(status)[1]))
	require.NoError(b, err)
	return float64(kib / 1024)
}

// setHealthy patches a node's condition, and returns how long it took from then until its gate followed.
func (s *site) setHealthy(i int, healthy bool) time.Duration {
	status := map[bool]string{true: "True", false: "False"}[healthy]
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":%q,"status":%q}]}}`, mixed.Healthy, status)
	began := time.Now()
	_, err := s.Client.CoreV1().Nodes().Patch(s.b.Context(), mixed.Name(i), types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	require.NoError(s.b, err)
	s.await(func() bool { return s.nodes[mixed.Name(i)].tainted != healthy })
	return time.Since(began)
}

func reportPercentiles(b *testing.B, name string, waits []time.Duration) {
	slices.Sort(waits)
	b.ReportMetric(waits[len(waits)/2].Seconds()*1000, name+"-p50-ms")
	b.ReportMetric(waits[len(waits)*99/100].Seconds()*1000, name+"-p99-ms")
}
