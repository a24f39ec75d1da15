package fleet

import (
	"errors"
	"net"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/integration/bench/mixed"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/rpctest"
	"github.com/nodemuster/nodemuster/services/planner"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

// BenchmarkChurn has 10,000 nodes join and leave, 500 at a time. The planner runs in this
// process, so that its heap can be collected and measured. A first wave fills its pools.
func BenchmarkChurn(b *testing.B) {
	const wave, total = 500, 10000
	f, hardware := newFixture(b, 0, 0), mixed.Hardware(b)
	f.size = wave
	f.Apply(strings.Join(rules(3), ""))

	var service *planner.Planner
	server := rpctest.Start(b, func(registrar grpc.ServiceRegistrar) {
		var err error
		service, err = planner.New(planner.Config{
			Cluster: f.Config, Executor: f.Dial(f.StartExecutor()), Namespace: "default", Identity: "churn",
			Concurrency: reconcile.DefaultWindow, Metrics: registrar.(*rpc.Server).Registry(),
		})
		require.NoError(b, err)
		service.Register(registrar)
	})
	// Probes come over TCP, since a closed in-memory connection keeps its buffers for a while.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	stopped := make(chan error)
	go func() { stopped <- server.ServeGRPC(b.Context(), listener) }()
	go func() { stopped <- service.Run(b.Context(), func() {}) }()
	b.Cleanup(func() { require.NoError(b, errors.Join(<-stopped, <-stopped)) })

	probes := testenv.SimulateProbes(b, listener.Addr().String(), testenv.Insecure)
	churn := func(first int) {
		defer probes.Close()
		f.join(first, first+wave)
		mixed.Each(b, first, first+wave, func(i int) error { return probes.Set(mixed.Name(i), hardware(i)) })
		f.awaitRound(0)
		mixed.Each(b, first, first+wave, func(i int) error {
			return f.Client.CoreV1().Nodes().Delete(b.Context(), mixed.Name(i), metav1.DeleteOptions{})
		})
		f.await(func() bool { return len(f.nodes) == 0 })
	}
	measure := func(when string) {
		f.awaitIdle()
		families, err := server.Registry().Gather()
		require.NoError(b, err)
		series := 0
		for _, family := range families {
			series += len(family.GetMetric())
		}
		time.Sleep(time.Second)
		b.ReportMetric(liveHeap()/(1<<20), when+"-MiB")
		b.ReportMetric(float64(runtime.NumGoroutine()), when+"-goroutines")
		b.ReportMetric(float64(series), when+"-series")
	}

	churn(total)
	measure("before")
	for first := 0; first < total; first += wave {
		churn(first)
	}
	measure("after")
	b.ReportMetric(0, "ns/op")
}
