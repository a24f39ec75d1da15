package model

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc"
	"k8s.io/client-go/rest"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/report"
	"github.com/nodemuster/nodemuster/internal/rpc/rpctest"
	"github.com/nodemuster/nodemuster/services/executor"
	"github.com/nodemuster/nodemuster/services/planner"
)

// takeover covers a Lease running out, and a new planner's wait for probes before it writes a status.
const takeover = 35 * time.Second

// replica is one run of a planner and its executor, which share a gRPC server and a fate.
type replica struct {
	world    *world
	identity string
	server   *rpctest.Server
	conn     *grpc.ClientConn
	ctx      context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup

	dead bool
	// Until cutOffUntil its requests fail or, if it is stalled, wait.
	cutOffUntil time.Time
	stalled     bool
	lagsUntil   map[string]time.Time
	// While it is deaf no probe can reach it. Otherwise hearing lasts, and probes stops each.
	deaf    bool
	hearing context.Context
	goDeaf  context.CancelFunc
	probes  map[string]context.CancelFunc
	// statusAt is when it last wrote each policy's status, by UID.
	statusAt map[string]time.Time
}

// start replaces the replica in a slot, which crashes if it still runs.
func (w *world) start(slot int) {
	w.crash(w.replicas[slot])
	r := &replica{
		world: w, identity: fmt.Sprint("planner-", slot),
		lagsUntil: map[string]time.Time{}, probes: map[string]context.CancelFunc{}, statusAt: map[string]time.Time{},
	}
	r.ctx, r.cancel = context.WithCancel(w.t.Context())
	cluster := &rest.Config{Host: "http://model.invalid", Transport: r, QPS: -1}
	r.conn = r.dial()
	service := must(planner.New(planner.Config{
		Cluster: cluster, Executor: r.conn, Namespace: "default", Identity: r.identity,
		Concurrency: 2, WarmUp: time.Second, Metrics: prometheus.NewRegistry(), AWS: w.cloud != nil,
	}))
	r.server = rpctest.Start(w.t, func(registrar grpc.ServiceRegistrar) {
		service.Register(registrar)
		pb.RegisterExecutorServiceServer(registrar, must(executor.New(executor.Config{
			Cluster: cluster, Concurrency: executor.DefaultConcurrency, Metrics: prometheus.NewRegistry(), AWS: w.cloud.configFor(r),
		})))
	})
	r.running.Go(func() {
		defer r.server.Stop()
		assert.NoError(w.t, service.Run(r.ctx, func() {}))
	})
	w.t.Cleanup(r.running.Wait)
	w.replicas[slot] = r
	w.beginTerm()
	w.trouble(0, takeover)
	w.connectProbes()
}

// dial works before the server has started, as the planner needs its connection first.
func (r *replica) dial() *grpc.ClientConn {
	dial := func(ctx context.Context, address string) (net.Conn, error) {
		return r.server.DialContext(ctx, address)
	}
	conn := must((&rpc.ClientOptions{Insecure: true}).Dial(rpc.Planner, "127.0.0.1:1", grpc.WithContextDialer(dial)))
	context.AfterFunc(r.ctx, func() { time.AfterFunc(time.Second, func() { _ = conn.Close() }) }) // A stopping planner drains first.
	return conn
}

func (r *replica) alive() bool { return r != nil && !r.dead }

// lagsOn reports whether the replica's watch on a resource shows no changes for now.
func (r *replica) lagsOn(resource string) bool {
	return time.Now().Before(r.lagsUntil[resource]) || time.Now().Before(r.cutOffUntil)
}

func (w *world) anyDeaf() bool {
	return slices.ContainsFunc(w.replicas[:], func(r *replica) bool { return r.alive() && r.deaf })
}

func (w *world) beginTerm() { w.terms, w.lastTerm = w.terms+1, time.Now() }

// crash lets nothing more out, not even the release of the Lease.
func (w *world) crash(r *replica) {
	if r.alive() {
		r.dead = true
		r.cancel()
		w.trouble(0, takeover)
		// A reservation stays in the Lease for a moment after its patch, and the next leader treats it as uncertain.
		if w.lease != nil && w.lease.Annotations[closingsAnnotation] != "" {
			w.trouble(0, recovery)
		}
	}
}

func (w *world) stop(r *replica) {
	if r.alive() {
		r.cancel()
		w.unlocked(r.running.Wait)
		w.crash(r)
	}
}

// leader returns the slot that the Lease names.
func (w *world) leader() int {
	if r := w.replicas[1]; r != nil && w.lease != nil && *w.lease.Spec.HolderIdentity == r.identity {
		return 1
	}
	return 0
}

// connectProbes starts and stops streams until each probe that can reach a planner has one.
func (w *world) connectProbes() {
	for _, r := range w.replicas {
		if !r.alive() {
			continue
		}
		if r.deaf && r.hearing != nil {
			r.goDeaf()
			r.hearing = nil
		} else if !r.deaf && r.hearing == nil {
			r.hearing, r.goDeaf = context.WithCancel(r.ctx)
		}
		for name, n := range w.nodes {
			stop, connected := r.probes[name]
			switch wanted := !r.deaf && n.silentSince.IsZero(); {
			case connected && !wanted:
				stop()
				delete(r.probes, name)
			case wanted && !connected:
				var ctx context.Context
				ctx, r.probes[name] = context.WithCancel(r.ctx)
				stream := report.Stream{Client: r.probeClient(ctx), Address: "127.0.0.1:1", Source: report.Inventories{NodeName: name, Feed: n.feed}, Failed: func(error) {}}
				r.running.Go(func() { stream.Run(ctx) })
			}
		}
	}
}

// probeClient connects a probe that runs until ctx ends. A probe that falls silent has hung, so its connections then
// stay open at the planner's end until the planner goes deaf.
func (r *replica) probeClient(running context.Context) rpc.ClientOptions {
	hearing := r.hearing
	return rpc.ClientOptions{Insecure: true, Dialer: func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := r.server.DialContext(ctx, address)
		if err != nil {
			return nil, err
		}
		return probeConn{conn, running, context.AfterFunc(hearing, func() { _ = conn.Close() })}, nil
	}}
}

type probeConn struct {
	net.Conn

	running context.Context
	forget  func() bool
}

func (c probeConn) Close() error {
	if c.running.Err() != nil {
		return c.SetDeadline(time.Now())
	}
	c.forget()
	return c.Conn.Close()
}
