package nic

import (
	"context"
	"log/slog"
	"maps"
	"path"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

const (
	sweepInterval = 5 * time.Minute
	// These are the limits of an EniSweepAction.
	maxZones      = 256
	maxUnfinished = 16384
)

// Lead has the cluster's unattached ENIs swept now and then, until ctx ends. It is for the leader to call.
func (e *ENIs) Lead(ctx context.Context) {
	if !e.granted {
		return
	}
	wait.Until(func() { e.queue.Submit(sweeper{e}, "", reconcile.Idle) }, sweepInterval, ctx.Done())
}

// StopLeading forgets the results, because the next leader may change what they say. It is called once no action is in
// flight. Every node is checked again if this replica leads again.
func (e *ENIs) StopLeading() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for name, jobs := range e.jobs {
		for _, j := range jobs {
			j.answer = node.ENIAnswer{}
			e.restart(j)
		}
		e.requeue(name)
	}
	e.admit()
}

// noteZone remembers a provider id's zone, which is all but its last part. The caller holds the lock.
func (e *ENIs) noteZone(providerID string) {
	if len(e.zones) < maxZones {
		e.zones[path.Dir(providerID)] = providerID
	}
}

// mayAttach reports whether a job may still attach the ENIs that it has created. After one of the reasons here it will
// not, however often it is retried.
func (j *job) mayAttach() bool {
	return !j.Satisfied && !j.Action.GetDryRun() && !slices.Contains([]string{"InstanceGone", "Conflict", "WrongZone"}, j.answer.Result.GetReason())
}

// sweeper is the reconcile.Source of sweeps.
type sweeper struct{ enis *ENIs }

func (s sweeper) Take(string) *pb.Action {
	s.enis.mu.RLock()
	defer s.enis.mu.RUnlock()
	sweep := &pb.EniSweepAction{ProviderIds: slices.Sorted(maps.Values(s.enis.zones))}
	for _, jobs := range s.enis.jobs {
		for _, j := range jobs {
			if j.mayAttach() && len(sweep.GetUnfinished()) < maxUnfinished {
				sweep.Unfinished = append(sweep.Unfinished, &pb.EniAction{ProviderId: j.Action.GetProviderId(), Policy: j.Action.GetPolicy()})
			}
		}
	}
	return &pb.Action{Kind: &pb.Action_EniSweep{EniSweep: sweep}}
}

func (sweeper) Done(_ string, result *pb.ApplyResponse) {
	if reconcile.Failed(result) {
		slog.Warn("cannot sweep unattached ENIs", "error", result.GetMessage())
	}
}
