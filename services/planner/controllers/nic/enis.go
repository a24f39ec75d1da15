package nic

import (
	"container/list"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/util/wait"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

const (
	// maxAdmitted is how many ENI actions may be queued or in flight. Each can take seconds, mostly waiting for EC2's rate
	// limit, and more of them would use up the room that patches need.
	maxAdmitted = 64
	// The wait after a failure doubles from minBackoff to shortBackoff. EC2's rate limits are shared with the cluster's CNI,
	// so a large fleet that EC2 keeps refusing waits longer: backoffPerNode for each of its nodes, up to maxBackoff.
	minBackoff     = 2 * time.Second
	shortBackoff   = 30 * time.Second
	backoffPerNode = 2 * time.Second
	maxBackoff     = 10 * time.Minute
	// maxWait is how long EC2 may take to show a change before that counts as a failure. What it does not show by then,
	// such as a tag that someone has removed, it will probably never show.
	maxWait = 2 * time.Minute
	// recheckInterval is how often a node that has its ENIs is checked against EC2.
	recheckInterval = 30 * time.Minute
)

// urgency orders the jobs that wait to be admitted.
type urgency int

const (
	// begun comes first, so that nodes are finished one after another and no ENI stays unattached for long.
	begun urgency = iota
	lacking
	// routine is for checks, and for retries after a failure.
	routine
	urgencyCount
)

// ENIs schedules the actions that attach ENIs, and keeps their results. It is safe for concurrent use.
type ENIs struct {
	queue *reconcile.Queue
	// granted is false unless the install has been given access to AWS.
	granted bool
	// requeue asks for a node to be decided again. It must not block or call ENIs.
	requeue func(name string)

	mu sync.RWMutex
	// jobs is keyed by the node's name.
	jobs    map[string][]*job
	waiting [urgencyCount]list.List
	// admitted has the jobs that are in the Queue or in flight, by the node's name. A node has one at a time, so that each
	// policy sees what the one before it has attached, even if that one has just been deleted.
	admitted map[string]*job
	// zones has the provider id of one node in each zone in which a policy has been seen.
	zones map[string]string
}

// job is one policy on one node. At any time it is waiting, admitted, or has a timer.
type job struct {
	node.ENIWork

	nodeName string
	answer   node.ENIAnswer
	// sent is the action in flight. outdated is set if the work has changed since that was sent.
	sent     *pb.EniAction
	outdated bool
	backoff  time.Duration
	// waitingSince is when the job began to wait for EC2 to show a change. It is zero if it does not wait.
	waitingSince time.Time

	line    *list.List
	element *list.Element
	timer   *time.Timer
}

// NewENIs returns an ENIs with no work.
func NewENIs(queue *reconcile.Queue, granted bool, requeue func(name string)) *ENIs {
	return &ENIs{queue: queue, granted: granted, requeue: requeue, jobs: map[string][]*job{}, admitted: map[string]*job{}, zones: map[string]string{}}
}

// Answers returns the latest result of each policy on a node.
func (e *ENIs) Answers(name string) (answers []node.ENIAnswer) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	for _, j := range e.jobs[name] {
		if j.answer.Action != nil {
			answers = append(answers, j.answer)
		}
	}
	return answers
}

// Decided replaces a node's work. For a Node that has been deleted there is none.
func (e *ENIs) Decided(name string, works []node.ENIWork) {
	e.mu.Lock()
	defer e.mu.Unlock()
	earlier := e.jobs[name]
	if len(earlier)+len(works) == 0 {
		return
	}
	delete(e.jobs, name)
	for _, work := range works {
		j := &job{nodeName: name}
		if i := slices.IndexFunc(earlier, func(j *job) bool { return j.Action.GetPolicy() == work.Action.GetPolicy() }); i >= 0 {
			j = earlier[i]
			earlier = slices.Delete(earlier, i, i+1)
		}
		// A job that is unfinished will look at EC2 again anyway.
		changed := !proto.Equal(j.Action, work.Action) || work.Unseen > j.Unseen && j.answer.Result.GetReason() == "" || j.Satisfied && !work.Satisfied
		if j.ENIWork, e.jobs[name] = work, append(e.jobs[name], j); changed {
			e.restart(j)
		}
	}
	for _, j := range earlier {
		j.unschedule()
		if e.admitted[j.nodeName] == j && j.sent == nil {
			delete(e.admitted, j.nodeName)
			e.queue.Withdraw(e, j.nodeName)
		}
	}
	e.admit()
}

// restart schedules a job whose work is new or has changed.
func (e *ENIs) restart(j *job) {
	e.noteZone(j.Action.GetProviderId())
	switch j.backoff, j.waitingSince = 0, (time.Time{}); {
	case !e.granted:
		j.answer = node.ENIAnswer{Action: j.Action, Result: &pb.EniResult{Reason: "NotGranted", Message: "this install has no access to AWS; set the chart's executor.aws.enabled"}}
		e.requeue(j.nodeName)
	case e.admitted[j.nodeName] == j:
		j.outdated = true
	case j.Satisfied || j.Action.GetDryRun():
		e.enqueue(j, routine)
	default:
		e.enqueue(j, lacking)
	}
}

func (j *job) unschedule() {
	if j.element != nil {
		j.line.Remove(j.element)
	}
	if j.timer != nil {
		j.timer.Stop()
	}
	j.element, j.timer = nil, nil
}

func (e *ENIs) enqueue(j *job, how urgency) {
	j.unschedule()
	j.line = &e.waiting[how]
	j.element = j.line.PushBack(j)
}

func (e *ENIs) enqueueAfter(j *job, how urgency, pause time.Duration) {
	var timer *time.Timer
	timer = time.AfterFunc(pause, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if j.timer == timer {
			e.enqueue(j, how)
			e.admit()
		}
	})
	j.timer = timer
}

// admit moves waiting jobs to the Queue while there is room.
func (e *ENIs) admit() {
	for how := range urgencyCount {
		for element := e.waiting[how].Front(); element != nil && len(e.admitted) < maxAdmitted; {
			j := element.Value.(*job)
			if element = element.Next(); e.admitted[j.nodeName] == nil {
				j.unschedule()
				e.admitted[j.nodeName] = j
				e.queue.Submit(e, j.nodeName, reconcile.Objects)
			}
		}
	}
}

// Take implements reconcile.Source.
func (e *ENIs) Take(name string) *pb.Action {
	e.mu.Lock()
	defer e.mu.Unlock()
	j := e.admitted[name]
	if j == nil {
		return nil
	}
	j.sent, j.outdated = j.Action, false
	return &pb.Action{Kind: &pb.Action_Eni{Eni: j.sent}}
}

// Done implements reconcile.Source.
func (e *ENIs) Done(name string, response *pb.ApplyResponse) {
	e.mu.Lock()
	defer e.mu.Unlock()
	defer e.admit()
	j, result := e.admitted[name], response.GetEni()
	if delete(e.admitted, name); !slices.Contains(e.jobs[j.nodeName], j) {
		return
	}
	if result == nil {
		result = &pb.EniResult{Reason: node.ReasonUnavailable, Message: response.GetMessage()}
	}
	j.limitWait(result)
	j.log(result)
	j.answer, j.sent = node.ENIAnswer{Action: j.sent, Result: result}, nil
	e.requeue(j.nodeName)
	e.scheduleNext(j, result)
}

// limitWait keeps nodes that wait for EC2 in vain from holding back the others. A job whose second try gets no further
// goes behind them, and after maxWait its result becomes a failure.
func (j *job) limitWait(result *pb.EniResult) {
	switch {
	case result.GetReason() != "NotYetConsistent":
		j.waitingSince = time.Time{}
	case j.waitingSince.IsZero() || len(result.GetAttached()) > len(j.answer.Result.GetAttached()):
		j.waitingSince = time.Now()
	case time.Since(j.waitingSince) < maxWait:
		j.backoff = max(j.backoff, minBackoff)
	default:
		result.RetryAfter = nil
	}
}

// scheduleNext schedules a job whose action has ended.
func (e *ENIs) scheduleNext(j *job, result *pb.EniResult) {
	switch {
	case j.outdated:
		e.restart(j)
	case result.GetReason() == "" && j.Unseen == 0:
		j.backoff = 0
		e.enqueueAfter(j, routine, wait.Jitter(recheckInterval, 0.5))
	case result.GetRetryAfter() != nil && j.backoff == 0:
		e.enqueueAfter(j, begun, result.GetRetryAfter().AsDuration())
	case result.GetRetryAfter() != nil:
		e.enqueueAfter(j, routine, result.GetRetryAfter().AsDuration())
	default:
		j.backoff = min(max(2*j.backoff, minBackoff), e.longestBackoff(result.GetReason()))
		e.enqueueAfter(j, routine, wait.Jitter(j.backoff, 0.2))
	}
}

func (e *ENIs) longestBackoff(reason string) time.Duration {
	switch reason {
	case "":
		// The probe misses an ENI. EC2 may not show yet that it was detached, or else its MAC is hidden for good.
		return recheckInterval
	case node.ReasonUnavailable:
		return shortBackoff
	default:
		return min(max(time.Duration(len(e.jobs))*backoffPerNode, shortBackoff), maxBackoff)
	}
}

// log reports a result that says something new.
func (j *job) log(result *pb.EniResult) {
	var ids []string
	for _, eni := range result.GetAttached() {
		ids = append(ids, eni.GetId())
	}
	switch {
	case j.sent.GetDryRun():
	case result.GetReason() == "" && !j.Satisfied && j.Unseen == 0:
		slog.Info("attached ENIs", "node", j.nodeName, "policy", j.sent.GetPolicy(), "enis", strings.Join(ids, " "))
	case result.GetReason() == "" || result.GetRetryAfter() != nil:
	case result.GetReason() != j.answer.Result.GetReason() || j.answer.Result.GetRetryAfter() != nil:
		slog.Warn("cannot attach ENIs", "node", j.nodeName, "policy", j.sent.GetPolicy(), "reason", result.GetReason(), "error", result.GetMessage())
	}
}
