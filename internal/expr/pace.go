package expr

import (
	"fmt"
	"sync"

	"cel.dev/cel-go/common/cost"
	"cel.dev/cel-go/interpreter"
)

// ErrDeferred is the error of a run that was put off because it needs more than its allowance.
var ErrDeferred = fmt.Errorf("the expression is waiting to be evaluated: %w", ErrUnknown)

// Pace keeps slow expressions from holding up the goroutine that needs their results. The runs on an Input that has a
// Pace share an allowance, and one that needs more is stopped and handed to Slow.
type Pace struct {
	// Allowance is what is left, in CEL's cost units. A shared or known result costs nothing.
	Allowance int
	// Slow calls evaluate when there is time for it, or returns without doing so. If it does not call it, or is nil, the
	// run gives ErrDeferred.
	Slow func(evaluate func())
	// Known has results that need not be worked out again. Learned collects them, together with each new one. Either may
	// be nil.
	Known, Learned *Results

	// Deferred counts the runs that gave ErrDeferred, and Recalled those that found their result in Known.
	Deferred, Recalled int
}

const (
	// bytesPerUnit converts what the meter counts into CEL's units.
	bytesPerUnit = maxHandledBytes / maxCost
	// evalUnits is what starting an evaluation costs, and planUnits what planning one node of an expression does.
	evalUnits = 5
	planUnits = 10
)

// outOfAllowance is the panic that stops a run. An error would be cached, or be mistaken for part of a result.
type outOfAllowance struct{}

// paced returns the result of evaluate, which may make any number of runs.
func paced[T any](p *Program, in *Input, key cacheKey, evaluate func() (T, error)) (T, error) {
	pace := in.Pace
	if pace == nil {
		return evaluate()
	}
	if known, found := pace.Learned.find(p, in, key); found {
		return known.value.(T), known.err
	}
	if known, found := pace.Known.find(p, in, key); found {
		pace.Recalled++
		pace.Learned.add(p, in, key, known)
		return known.value.(T), known.err
	}
	before := pace.Allowance
	value, finished, err := withinAllowance(evaluate)
	if finished && pace.Allowance == before {
		return value, err // Machines share the result, so this one need not keep it.
	}
	if !finished && pace.Slow != nil {
		in.Pace = nil
		value, finished, err = slowly(pace.Slow, evaluate)
		in.Pace = pace
	}
	if !finished {
		pace.Deferred++
		return value, ErrDeferred
	}
	if pace.Learned != nil {
		pace.Learned.add(p, in, key, cachedResult{value, err})
	}
	return value, err
}

func withinAllowance[T any](evaluate func() (T, error)) (value T, finished bool, err error) {
	defer func() {
		if stop := recover(); stop != nil && stop != (outOfAllowance{}) {
			panic(stop)
		}
	}()
	value, err = evaluate()
	return value, true, err
}

func slowly[T any](slow func(func()), evaluate func() (T, error)) (value T, finished bool, err error) {
	slow(func() {
		value, err = evaluate()
		finished = true
	})
	return value, finished, err
}

// spend takes from the allowance, and stops the run if there was not enough. The Pace may be nil.
func (pace *Pace) spend(units int) {
	if pace == nil {
		return
	}
	if pace.Allowance -= units; pace.Allowance < 0 {
		panic(outOfAllowance{})
	}
}

// sharedTracker returns a cost tracker that knows the cost of every function. CEL fixes a program's limit when it is
// planned, but uses a tracker that it finds in the frame, so each evaluation gets a copy of this with its own limit.
var sharedTracker = sync.OnceValues(func() (*cost.Tracker, error) {
	env, err := NodeScope.env()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile("true")
	if issues.Err() != nil {
		return nil, issues.Err()
	}
	program, err := plan(env, checked.NativeRep(), Bool)
	if err != nil {
		return nil, err
	}
	frame, err := interpreter.NewExecutionFrame(interpreter.EmptyActivation())
	if err != nil {
		return nil, err
	}
	defer frame.Close()
	if _, _, err := program.Eval(frame); err != nil {
		return nil, err
	}
	return frame.CostTracker().Clone()
})
