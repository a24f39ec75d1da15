package reconcile

import (
	"context"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

const (
	actionTimeout = 10 * time.Second
	// A batch is full at either of these limits, which are within what the executor accepts.
	maxBatchActions = 1000
	maxBatchBytes   = 4 << 20
	// maxBatchTime keeps an urgent action from waiting while a batch is filled with actions that are slow to make.
	maxBatchTime = 10 * time.Millisecond
)

// batch is one call to the executor. The Queue's lock guards unanswered and slow.
type batch struct {
	items      []*item
	actions    []*pb.Action
	unanswered int
	slow       bool
}

// nextBatch takes as many actions from the queue as there is room for.
func (q *Queue) nextBatch() *batch {
	next := &batch{}
	if !q.batchIsDue() {
		return next
	}
	for size, began := 0, time.Now(); len(next.items) < maxBatchActions && size < maxBatchBytes && (len(next.items) == 0 || time.Since(began) < maxBatchTime); {
		it, found := q.pop()
		if !found {
			break
		}
		action := it.source.Take(it.key)
		if action == nil {
			q.complete(&batch{}, it, false)
			continue
		}
		next.items, next.actions = append(next.items, it), append(next.actions, action)
		next.unanswered++
		size += proto.Size(action)
	}
	return next
}

// send sends a batch to the executor, and gives every action in it exactly one result.
func (q *Queue) send(ctx context.Context, term Term, executor pb.ExecutorServiceClient, save func(context.Context) error, b *batch) {
	ctx, cancel := context.WithTimeout(ctx, min(actionTimeout, time.Until(term.Until())))
	defer cancel()
	defer time.AfterFunc(slowAfter, func() { q.markSlow(b) }).Stop()

	if err := save(ctx); err != nil {
		q.answerRemaining(b, &pb.ApplyResponse{Outcome: pb.Outcome_OUTCOME_FAILED, Message: err.Error()})
		return
	}
	stream, err := executor.Apply(ctx, &pb.ApplyRequest{Actions: b.actions})
	for err == nil {
		var result *pb.ApplyResponse
		if result, err = stream.Recv(); err == nil {
			q.answer(b, int(result.GetIndex()), result)
		}
	}
	q.answerRemaining(b, &pb.ApplyResponse{
		Outcome: pb.Outcome_OUTCOME_FAILED, Message: "no answer from the executor: " + status.Convert(err).Message(), Uncertain: true,
	})
}

func (q *Queue) answerRemaining(b *batch, result *pb.ApplyResponse) {
	for index := range b.items {
		q.answer(b, index, result)
	}
}

// answer passes the first result for an action to its source, and ignores any later one.
func (q *Queue) answer(b *batch, index int, result *pb.ApplyResponse) {
	if index < 0 || index >= len(b.items) || b.items[index] == nil {
		return
	}
	it := b.items[index]
	b.items[index] = nil
	it.source.Done(it.key, result)
	q.complete(b, it, willBeRetried(result))
}

func (q *Queue) complete(b *batch, it *item, retry bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	b.unanswered--
	if b.slow {
		q.load.slow--
	} else {
		q.load.recent--
	}
	q.finish(it, retry)
}

// markSlow stops a batch's unanswered actions from counting against the window.
func (q *Queue) markSlow(b *batch) {
	q.mu.Lock()
	defer q.mu.Unlock()
	b.slow = true
	q.load.recent -= b.unanswered
	q.load.slow += b.unanswered
	q.wake.Notify()
}
