package expr

import (
	"fmt"
	"reflect"
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"google.golang.org/protobuf/types/known/structpb"
)

// Bool runs an expression that was compiled for Bool.
func (p *Program) Bool(in *Input) (bool, error) {
	return cached(p, in, nil, func() (bool, error) { return as[bool](p.newRun(in).eval(0)) })
}

// String runs an expression that was compiled for String.
func (p *Program) String(in *Input) (string, error) {
	return cached(p, in, nil, func() (string, error) { return as[string](p.newRun(in).eval(0)) })
}

// Select runs a Bool expression with each of the machine's devices as `device`, and returns the indexes of those for
// which it is true. The caller must not modify the result.
//
// The host cannot see every field of a NIC whose index is in handedOver. Such a NIC is selected unless the fields that
// are still visible make the expression false.
func (p *Program) Select(in *Input, handedOver ...int) ([]int, error) {
	return cached(p, in, handedOver, func() (selected []int, _ error) {
		run := p.newRun(in)
		for i, device := range in.Machine.Devices {
			run.variables.handedOver = slices.Contains(handedOver, i)
			value, err := run.eval(i)
			if types.IsUnknown(value) {
				value = types.True
			}
			meets, err := as[bool](value, err)
			if err != nil {
				return nil, fmt.Errorf("device %s: %w", device.GetPciAddress(), err)
			}
			if meets {
				selected = append(selected, i)
			}
		}
		return selected, nil
	})
}

// Map runs a JSON expression with each of the given devices as `device`.
func (p *Program) Map(in *Input, devices []int) (*structpb.ListValue, error) {
	run, list := p.newRun(in), &structpb.ListValue{}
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
}

func (p *Program) newRun(in *Input) *run {
	return &run{Program: p, variables: activation{Input: in, withAddresses: p.reads.addresses}}
}

func (r *run) eval(device int) (ref.Val, error) {
	r.variables.device = device
	value, details, err := r.program.Eval(&r.variables)
	if cost := details.ActualCost(); cost != nil {
		r.cost += *cost
	}
	switch {
	case r.variables.meter.used > maxHandledBytes:
		return nil, errTooMuchData
	case r.cost > maxCost:
		return nil, errTooManySteps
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
