package planner

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nodemuster/nodemuster/services/planner/lease"
	"github.com/nodemuster/nodemuster/services/planner/mirror"
)

// lead dispatches for one term.
func (p *Planner) lead(ctx context.Context, term *lease.Term) {
	p.leading.Store(true)
	defer p.leading.Store(false)

	var budgeting sync.WaitGroup
	defer budgeting.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(term.Context(), cancel)()

	// The earlier leader may have acted on rules and reports that this replica has yet to see, and must not be undone.
	if !await(ctx, 250*time.Millisecond, func() bool { return p.rules.Current(ctx) }) {
		return
	}
	p.fleet.ForgetDisconnected()
	suspended := p.fleet.SuspendBudgets(term.Inherited())
	term.Track(p.fleet.Closings)
	budgeting.Go(func() { p.keepBudgets(ctx, suspended) })
	p.queue.Run(ctx, term, p.config.Executor)
}

// keepBudgets reads the Nodes live where the watch cannot be trusted with a budget. At first it may not
// have shown the last nodes that the earlier leader closed, and later it cannot show that a patch was lost.
func (p *Planner) keepBudgets(ctx context.Context, suspended bool) {
	if suspended {
		if !await(ctx, time.Second, func() bool { return p.refreshNodes(ctx, p.nodes) }) {
			return
		}
		p.fleet.ResumeBudgets()
	}
	refresh := func(name string) bool { return p.refreshNodes(ctx, mirror.Named(p.nodes, name)) }
	wait.Until(func() { p.fleet.ResolveDoubts(refresh) }, 2*time.Second, ctx.Done())
}

func (p *Planner) refreshNodes(ctx context.Context, nodes mirror.Lister[*corev1.NodeList]) (ok bool) {
	counted := true
	_, err := mirror.Each(ctx, nodes, func(object runtime.Object) { counted = p.fleet.Refresh(pruneNode(object)) && counted })
	if err != nil && ctx.Err() == nil {
		slog.WarnContext(ctx, "cannot list nodes, so capped gates may close fewer", "error", err)
	}
	return err == nil && counted
}

// reportOtherInstalls says why this planner does not dispatch, when the reason is another install.
func (p *Planner) reportOtherInstalls(namespaces []string) {
	p.otherInstalls.Reset()
	for _, namespace := range namespaces {
		p.otherInstalls.WithLabelValues(namespace).Set(1)
		slog.Warn("not dispatching, because another install holds its Lease and only one may dispatch in a cluster; uninstall one of them",
			"otherNamespace", namespace, "lease", namespace+"/"+lease.Name)
	}
}

func (p *Planner) registerMetrics() {
	metrics := promauto.With(p.config.Metrics)
	p.otherInstalls = metrics.NewGaugeVec(prometheus.GaugeOpts{
		Name: "nodemuster_waiting_for_install",
		Help: "1 while this planner does not dispatch because the install in another namespace does.",
	}, []string{"other_namespace"})
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "nodemuster_leader",
		Help: "1 on the replica that dispatches, and 0 on any other.",
	}, func() float64 {
		if p.leading.Load() {
			return 1
		}
		return 0
	})
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "nodemuster_queued_actions",
		Help: "Objects with an action waiting, in flight or backing off.",
	}, func() float64 { return float64(p.queue.Len()) })
}
