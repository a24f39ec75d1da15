package sriov

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Verdict says what kind of change an adapter needs.
type Verdict string

// The verdicts.
const (
	UpToDate   Verdict = "UpToDate"
	Harmless   Verdict = "Harmless" // the change disturbs nothing
	Disruptive Verdict = "Disruptive"
	Impossible Verdict = "Impossible"
)

// Plan is what it would take to bring an adapter from a State to a Want.
type Plan struct {
	Verdict Verdict
	// Changes has a phrase for each part of a Harmless or Disruptive change.
	Changes []string
	// WaitFor has the functions that must fall out of use before a Disruptive change.
	WaitFor []Function
	// Problem says why a change is Impossible.
	Problem *Problem
}

// Waiting describes WaitFor in a line of bounded length. It is empty if there is nothing to wait for.
func (p Plan) Waiting() string {
	const most = 3
	// In a State that comes from a report, the functions of a group share one address.
	named := slices.CompactFunc(slices.Clone(p.WaitFor), func(a, b Function) bool { return a.Address == b.Address })
	var phrases []string
	for _, f := range named[:min(most, len(named))] {
		phrases = append(phrases, f.Address+" "+f.Use.Phrase)
	}
	if more := len(p.WaitFor) - len(phrases); more > 0 {
		phrases = append(phrases, fmt.Sprint("and ", more, " more"))
	}
	return strings.Join(phrases, "; ")
}

// Compare says what an adapter needs. It is a pure function. An MTU that the host cannot see, because the interface is
// in a pod, is taken to be right.
func Compare(state State, want Want) Plan {
	d := differenceOf(state, want)
	if problem := refuse(state, want, d); problem != nil {
		return Plan{Verdict: Impossible, Problem: problem}
	}
	switch {
	case d.isEmpty() && state.Unfinished == nil:
		return Plan{Verdict: UpToDate}
	case d.isEmpty():
		return Plan{Verdict: Harmless, Changes: []string{"finish an interrupted change"}}
	case isHarmless(state, want, d):
		return Plan{Verdict: Harmless, Changes: d.describe(state, want)}
	}
	plan := Plan{Verdict: Disruptive, Changes: d.describe(state, want)}
	// The host's own use of the adapter never ends, so it is not waited for. A pod's use of it is.
	if state.PF.usedAs(UseMoved) {
		plan.WaitFor = append(plan.WaitFor, state.PF)
	}
	for _, f := range state.VFs {
		if f.Use != nil {
			plan.WaitFor = append(plan.WaitFor, f)
		}
	}
	return plan
}

func isHarmless(state State, want Want, d difference) bool {
	switch {
	case d.count || d.adapterMTU:
		// Either change resets the adapter's link.
		return state.NumVFs == 0 && len(state.VFs) == 0 && state.PF.Use == nil
	case state.isUnfinished(want):
		// Apply passes over the new functions that are already in use, and waits for those whose driver is starting.
		return slices.ContainsFunc(d.functions, func(f Function) bool { return f.Use == nil || f.usedAs(UseUnknown) })
	default:
		// Nothing can be about to use a function that has no driver.
		return !slices.ContainsFunc(d.functions, func(f Function) bool { return f.Driver != "" || f.Use != nil })
	}
}

func (s State) isUnfinished(want Want) bool { return s.Unfinished != nil && *s.Unfinished == want }

// difference is where a State is not as wanted.
type difference struct {
	count, adapterMTU bool
	// functions has those with the wrong driver or MTU. It is empty if they are to be replaced anyway.
	functions []Function
}

func differenceOf(state State, want Want) difference {
	d := difference{
		// The functions of an unfinished change may still be appearing.
		count:      state.NumVFs != want.NumVFs || len(state.VFs) != want.NumVFs && (want.NumVFs == 0 || !state.isUnfinished(want)),
		adapterMTU: want.NumVFs > 0 && slices.ContainsFunc(state.PF.Interfaces, func(i Interface) bool { return i.MTU < want.MTU }),
	}
	for _, f := range state.VFs {
		if staysUnbound := state.CannotProbe && f.Driver == "" && want.Driver == ""; !d.count && !staysUnbound && (want.needsDriver(f) || want.needsMTU(f)) {
			d.functions = append(d.functions, f)
		}
	}
	return d
}

func (d difference) isEmpty() bool { return !d.count && !d.adapterMTU && len(d.functions) == 0 }

func (w Want) needsDriver(f Function) bool { return !w.AcceptsDriver(f.Driver) }

// AcceptsDriver reports whether a virtual function with the given driver is bound as wanted.
func (w Want) AcceptsDriver(driver string) bool {
	if w.Driver == "" {
		return driver != "" && !needsOverride(driver)
	}
	return driver == w.Driver
}

// setsFunctionMTU reports whether the functions are to have interfaces with a given MTU.
func (w Want) setsFunctionMTU() bool { return w.MTU > 0 && !needsOverride(w.Driver) }

func (w Want) needsMTU(f Function) bool {
	return w.setsFunctionMTU() && slices.ContainsFunc(f.Interfaces, func(i Interface) bool { return i.MTU != w.MTU })
}

func (w Want) driverName() string { return cmp.Or(w.Driver, "the kernel's own driver") }

func (d difference) describe(state State, want Want) []string {
	var changes []string
	if d.adapterMTU {
		changes = append(changes, fmt.Sprint("raise the adapter's MTU to ", want.MTU))
	}
	if d.count && state.NumVFs == want.NumVFs {
		changes = append(changes, fmt.Sprintf("reset the count to %d, because the bus lists %d", want.NumVFs, len(state.VFs)))
	} else if d.count {
		changes = append(changes, fmt.Sprintf("change the count of virtual functions from %d to %d", state.NumVFs, want.NumVFs))
	}
	creates := d.count && want.NumVFs > 0
	if creates && want.Driver != "" || slices.ContainsFunc(d.functions, want.needsDriver) {
		changes = append(changes, "bind the virtual functions to "+want.driverName())
	}
	if creates && want.setsFunctionMTU() || slices.ContainsFunc(d.functions, want.needsMTU) {
		changes = append(changes, fmt.Sprint("set the virtual functions' MTU to ", want.MTU))
	}
	return changes
}
