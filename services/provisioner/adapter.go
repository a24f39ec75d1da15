package provisioner

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
)

const (
	// The wait before a failed change is tried again doubles from minBackoff to maxBackoff. It is long because each
	// attempt may bounce the adapter's link.
	minBackoff = 15 * time.Second
	maxBackoff = time.Hour
	// forgetAfter is how long a failure is still reported once its retry is due, if no planner asks for one.
	forgetAfter = 10 * time.Minute
	// refusalPause follows a change that was not started, so that a planner which keeps asking cannot cause a busy loop.
	refusalPause = time.Second
	// An adapter gets the same configuration at most maxRepairs times in one repairWindow. More would mean that another
	// program keeps undoing it.
	maxRepairs   = 3
	repairWindow = 10 * time.Minute
)

// adapter is what the Provisioner knows of one physical function.
type adapter struct {
	address   string
	stop      context.CancelFunc
	requests  chan sriov.Request
	firstRead chan struct{}

	// changing is set from when a change is accepted until the adapter has been read after it.
	changing bool
	// Once the adapter has been read, either state or problem is set.
	state   *sriov.State
	problem *sriov.Problem
	failure *failure
	// applied is the last configuration that worked, and appliedAt has the recent times at which it did. Only the adapter's
	// own goroutine uses them.
	applied   sriov.Want
	appliedAt []time.Time
}

// failure is the last change to an adapter, if that failed.
type failure struct {
	want    sriov.Want
	problem *sriov.Problem
	backoff time.Duration
	retryAt time.Time
}

// report returns nil for an adapter that has not been read yet.
func (a *adapter) report() *pb.Adapter {
	reported := &pb.Adapter{PciAddress: a.address}
	switch {
	case a.changing:
		reported.Problem = &pb.AdapterProblem{Reason: string(sriov.Busy), Message: "a change to the device is under way"}
	case a.problem != nil:
		reported.Problem = a.problem.Report()
	case a.state != nil:
		reported = a.state.Report()
	default:
		return nil
	}
	if f := a.failure; f != nil {
		reported.Failure = &pb.AdapterFailure{Config: f.want.Config(), Problem: f.problem.Report(), RetryDue: !time.Now().Before(f.retryAt)}
	}
	return reported
}

// follow reads an adapter and makes its changes, until ctx ends.
func (p *Provisioner) follow(ctx context.Context, a *adapter) {
	p.read(ctx, a, false)
	close(a.firstRead)
	for {
		select {
		case request := <-a.requests:
			p.apply(ctx, a, request)
			p.read(ctx, a, true)
		case <-time.After(readInterval):
			p.read(ctx, a, false)
		case <-ctx.Done():
			return
		}
	}
}

func (p *Provisioner) read(ctx context.Context, a *adapter, endsChange bool) {
	state, err := p.host.Read(ctx, a.address)
	if ctx.Err() != nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.publish()
	a.changing = a.changing && !endsChange
	if a.problem, _ = errors.AsType[*sriov.Problem](err); a.problem != nil {
		return
	}
	a.state = &state
	if f := a.failure; f != nil && (sriov.Compare(state, f.want).Verdict == sriov.UpToDate || time.Since(f.retryAt) > forgetAfter) {
		a.failure = nil
	}
}

func (p *Provisioner) apply(ctx context.Context, a *adapter, request sriov.Request) {
	log, began := slog.With("adapter", a.address, "want", request.Want.String()), time.Now()
	log.InfoContext(ctx, "configuring an adapter", "mayDisrupt", request.AllowDisruption)
	err := a.checkUncontested(request.Want)
	if err == nil {
		err = p.host.Apply(ctx, request).Err
	}
	problem, _ := errors.AsType[*sriov.Problem](err)
	switch {
	case err == nil:
		a.appliedAt = append(a.appliedAt, time.Now())
		log.InfoContext(ctx, "configured an adapter", "seconds", time.Since(began).Seconds())
		p.changes.WithLabelValues("Applied").Inc()
		p.setFailure(a, request.Want, nil)
		return
	case problem == nil: // The provisioner is stopping.
		return
	case problem.Reason == sriov.NeedsDisruption || problem.Reason == sriov.InUse || problem.Reason == sriov.Busy:
		log.InfoContext(ctx, "the change has to wait", "reason", problem.Reason, "why", problem.Message)
		time.Sleep(refusalPause)
	default:
		log.WarnContext(ctx, "cannot configure an adapter", "reason", problem.Reason, "error", problem.Message)
		p.setFailure(a, request.Want, problem)
	}
	p.changes.WithLabelValues(string(problem.Reason)).Inc()
}

// checkUncontested returns an error if the adapter has been given a configuration too often lately.
func (a *adapter) checkUncontested(want sriov.Want) error {
	a.appliedAt = slices.DeleteFunc(a.appliedAt, func(at time.Time) bool { return want != a.applied || time.Since(at) >= repairWindow })
	if a.applied = want; len(a.appliedAt) < maxRepairs {
		return nil
	}
	return &sriov.Problem{Reason: "Conflict", Message: "something else keeps changing the adapter, so it is left alone for up to ten minutes"}
}

// setFailure records the result of an attempt. The problem is nil if it succeeded.
func (p *Provisioner) setFailure(a *adapter, want sriov.Want, problem *sriov.Problem) {
	p.mu.Lock()
	defer p.mu.Unlock()
	backoff := minBackoff
	if a.failure != nil && a.failure.want == want {
		backoff = min(2*a.failure.backoff, maxBackoff)
	}
	if a.failure = nil; problem != nil {
		a.failure = &failure{want, problem, backoff, time.Now().Add(backoff)}
	}
}
