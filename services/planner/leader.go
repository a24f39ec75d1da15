package planner

import (
	"context"
	"log/slog"
	"time"

	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/services/planner/leader"
)

// lead dispatches for one term.
func (p *Planner) lead(ctx context.Context, term *leader.Term) {
	p.leading.Store(true)
	defer p.leading.Store(false)

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(term.Context(), cancel)()

	// The earlier leader may have acted on rules and reports that this replica has yet to see, and must not be undone.
	if !await(ctx, 250*time.Millisecond, func() bool { return p.rules.Current(ctx) }) {
		return
	}
	p.nodes.Inventory.DropDisconnected()
	p.nodes.Budget.Lead(ctx, term, p.nodes, func(ctx context.Context, save func(context.Context) error) {
		p.env.Queue.Run(ctx, term, p.config.Executor, save)
	})
}

// reportOtherInstalls says why this planner does not dispatch, when the reason is another install.
func (p *Planner) reportOtherInstalls(namespaces []string) {
	p.otherInstalls.Reset()
	for _, namespace := range namespaces {
		p.otherInstalls.WithLabelValues(namespace).Set(1)
		slog.Warn("not dispatching, because another install holds its Lease and only one may dispatch in a cluster; uninstall one of them",
			"otherNamespace", namespace, "lease", namespace+"/"+kube.LeaseName)
	}
}
