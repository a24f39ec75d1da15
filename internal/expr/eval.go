package expr

import (
	"errors"
	"fmt"
	"reflect"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/cost"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/nodemuster/nodemuster/internal/hardware/baseline"
)

// ErrUnknown is the error of a run whose result depends on something that cannot be seen.
var ErrUnknown = errors.New("the result depends on something that cannot be seen")

// Bool runs an expression that was compiled for Bool.
func (p *Program) Bool(in *Input) (bool, error) { return p.BoolAssuming(in, baseline.Assumption{}) }

// BoolAssuming is Bool with guesses for the NICs that are handed over and the links that are lost.
func (p *Program) BoolAssuming(in *Input, assumption baseline.Assumption) (bool, error) {
	return scalar[bool](p, in, assumption)
}

// String runs an expression that was compiled for String.
func (p *Program) String(in *Input) (string, error) {
	return p.StringAssuming(in, baseline.Assumption{})
}

// StringAssuming is to String what BoolAssuming is to Bool.
func (p *Program) StringAssuming(in *Input, assumption baseline.Assumption) (string, error) {
	return scalar[string](p, in, assumption)
}

func scalar[T bool | string](p *Program, in *Input, assumption baseline.Assumption) (T, error) {
	return cached(p, in, cacheKey{assumption: assumption}, func() (T, error) {
		return agreed(p, in, assumption, func(a, b T) bool { return a == b }, func(r *run) (T, error) { return as[T](r.eval(0)) })
	})
}

// agreed calls evaluate once if every device could be read. Otherwise it calls it with the unreadable devices at their
// worst and at their best, and gives a result only if both agree. So a failure that is known beats what is not.
func agreed[T any](p *Program, in *Input, assumption baseline.Assumption, same func(a, b T) bool, evaluate func(*run) (T, error)) (T, error) {
	if !p.reads.devices || len(in.Compared.Unreadable) == 0 {
		return evaluate(p.newRun(in, assumption))
	}
	assumption.Unreadable = baseline.AtWorst
	worst, worstErr := evaluate(p.newRun(in, assumption))
	assumption.Unreadable = baseline.AtBest
	best, err := evaluate(p.newRun(in, assumption))
	if err == nil && (worstErr != nil || !same(worst, best)) || err != nil && worstErr == nil {
		var none T
		return none, ErrUnknown
	}
	return best, err
}

// Map runs a JSON expression with each of the given devices as `device`.
func (p *Program) Map(in *Input, devices []int) (*structpb.ListValue, error) {
	if err := p.checkReported(in.Machine); err != nil {
		return nil, err
	}
	return paced(p, in, cacheKey{handedOver: fmt.Sprint(devices)}, func() (*structpb.ListValue, error) { return p.mapDevices(in, devices) })
}

func (p *Program) mapDevices(in *Input, devices []int) (*structpb.ListValue, error) {
	run, list := p.newRun(in, baseline.Assumption{}), &structpb.ListValue{}
	for _, i := range devices {
		var converted any
		value, err := run.eval(i)
		if err == nil {
			converted, err = value.ConvertToNative(reflect.TypeFor[*structpb.Value]())
		}
		if err != nil {
			return nil, fmt.Errorf("device %s: %w", in.Machine.Devices[i].GetPciAddress(), err)
		}
		list.Values = append(list.Values, converted.(*structpb.Value))
	}
	return list, nil
}

// run is a series of evaluations, such as one for each device, that share one cost limit.
type run struct {
	*Program

	variables activation
	cost      uint64
	// tracker counts the cost of one evaluation, and stops it past limit.
	tracker cost.Tracker
	limit   uint64
}

func (p *Program) newRun(in *Input, assumption baseline.Assumption) *run {
	in.Pace.spend(evalUnits)
	r := &run{Program: p, variables: activation{Input: in}}
	if p.reads.devices {
		r.variables.view = in.view(assumption, p.reads.needsFullDevices(in.Machine))
		r.variables.hidden.fields = r.variables.view.Hidden
	}
	if p.reads.host {
		r.variables.setHost()
	}
	if p.reads.pci {
		r.variables.hideUnreadableIDs()
	}
	return r
}

func (r *run) eval(device int) (value ref.Val, err error) {
	program := r.program
	if len(r.variables.hidden.fields) > 0 {
		if program, err = r.hiding(); err != nil {
			return nil, err
		}
	}
	r.variables.device, r.variables.hidden.readFact = device, ""
	return r.evalProgram(program, &r.variables)
}

// evalProgram counts one evaluation against the run's limits. The variables must lead to the run's own.
func (r *run) evalProgram(program cel.Program, variables interpreter.Activation) (ref.Val, error) {
	frame, err := interpreter.NewExecutionFrame(variables)
	if err != nil {
		return nil, err
	}
	meter, pace := &r.variables.meter, r.variables.Pace
	handled, allowance := meter.used, maxCost
	if meter.withheld = 0; pace != nil {
		allowance = min(pace.Allowance, maxCost)
		meter.withheld = max(0, maxHandledBytes-handled-allowance*bytesPerUnit)
	}
	r.tracker, r.limit = *r.blankTracker, uint64(allowance) //nolint:gosec // A run with less than none has been stopped.
	r.tracker.Limit = &r.limit
	frame.SetCostTracker(&r.tracker)
	value, _, err := program.Eval(frame)
	frame.Close()
	r.cost += r.tracker.ActualCost()
	pace.spend(evalUnits + int(min(r.tracker.ActualCost(), maxCost+1)) + (meter.used-handled)/bytesPerUnit) //nolint:gosec // It is at most maxCost+1.
	switch {
	case meter.used > maxHandledBytes:
		return nil, errTooMuchData
	case r.cost > maxCost:
		return nil, errTooManySteps
	case types.IsUnknown(value) && r.variables.hidden.readFact != "":
		return nil, UnknownFactError(r.variables.hidden.readFact)
	case types.IsUnknown(value):
		return nil, ErrUnknown
	default:
		return value, err
	}
}

func as[T bool | string](value ref.Val, err error) (T, error) {
	var typed T
	if err != nil {
		return typed, err
	}
	typed, ok := value.Value().(T)
	if !ok {
		return typed, fmt.Errorf("the expression gave a %s, not a %T", value.Type().TypeName(), typed)
	}
	return typed, nil
}
