package planner

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/services/planner/leader"
)

// lead sends the queued actions for as long as this replica is the leader.
func (p *Planner) lead(ctx context.Context, term *leader.Term) {
	p.leading.Store(true)
	defer p.leading.Store(false)

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(term.Context(), cancel)()

	// The previous leader may have acted on rules and reports that this replica has not seen yet. To avoid undoing its
	// work, wait until our rules are current, and drop the reports that may be stale.
	if !await(ctx, 250*time.Millisecond, func() bool { return p.rules.Current(ctx) }) {
		return
	}
	p.nodes.Inventory.DropDisconnected()
	p.nodes.Adapters.Lead(term)
	defer p.nodes.Adapters.Lead(nil)
	defer p.nodes.ENIs.StopLeading()
	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()
	background.Go(func() { p.nodes.WarnOfAbsentRules(ctx) })
	background.Go(func() { p.nodes.ENIs.Lead(ctx) })
	p.nodes.Budget.Lead(ctx, term, p.nodes, func(ctx context.Context, save func(context.Context) error) {
		p.env.Queue.Run(ctx, term, p.config.Executor, save)
	})
}

// reportOtherInstalls logs, and shows in a metric, the other installs that keep this planner from dispatching.
func (p *Planner) reportOtherInstalls(namespaces []string) {
	p.otherInstalls.Reset()
	for _, namespace := range namespaces {
		p.otherInstalls.WithLabelValues(namespace).Set(1)
		slog.Warn("not dispatching, because another install holds its Lease and only one may dispatch in a cluster; uninstall one of them",
			"otherNamespace", namespace, "lease", namespace+"/"+kube.LeaseName)
	}
}
