package planner

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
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
	suspended := p.fleet.SuspendBudgets()
	budgeting.Go(func() { p.keepBudgets(ctx, suspended) })
	p.queue.Run(ctx, term, p.config.Executor)
}

// keepBudgets reads the Nodes live where the watch cannot be trusted with a budget. At first it may not
// have shown the last nodes that the earlier leader closed, and later it cannot show that a patch was lost.
func (p *Planner) keepBudgets(ctx context.Context, suspended bool) {
	refreshAll := func() bool {
		counted := true
		_, err := mirror.Each(ctx, p.nodes, func(object runtime.Object) { counted = p.fleet.Refresh(pruneNode(object)) && counted })
		if err != nil && ctx.Err() == nil {
			slog.WarnContext(ctx, "cannot list nodes, so capped gates may close fewer", "error", err)
		}
		return err == nil && counted
	}
	if suspended {
		await(ctx, time.Second, refreshAll)
		p.fleet.ResumeBudgets()
	}
	wait.Until(func() { p.fleet.ResolveDoubts(refreshAll) }, 10*time.Second, ctx.Done())
}

func (p *Planner) registerMetrics() {
	metrics := promauto.With(p.config.Metrics)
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
