package node

// State is where a node stands with one rule. Of two states that both apply, the later here is reported.
type State uint8

// The states.
const (
	Converged State = iota + 1
	Unknown
	Pending
	Held
	Failed
)

func (s State) String() string {
	return [...]string{"", "converged", "unknown", "pending", "held", "failed"}[s]
}

// The reasons for a Failed or Held verdict.
const (
	ReasonInvalidRule      = "InvalidRule"
	ReasonExpressionFailed = "ExpressionFailed"
	ReasonInvalidValue     = "InvalidValue"
	ReasonConflict         = "Conflict"
	ReasonShortfall        = "Shortfall"
	ReasonDamagedRecord    = "DamagedRecord"
	ReasonInvalidOverride  = "InvalidOverride"
	ReasonBudget           = "MaxUnavailable"
)

// Verdict is what one rule makes of one node.
type Verdict struct {
	Rule *Rule
	// Selected is false for a rule that only has something frozen on the node, or cannot yet tell whether it selects it.
	Selected bool
	State    State
	// Changing is set when the node's patch carries something for this rule or, in a dry run, would.
	Changing bool
	// Reason is set when State is Failed or Held.
	Reason string
	// Message explains the verdict to a person.
	Message string
	Gate    GateVerdict
}

// GateVerdict is the part of a Verdict that only a gate has.
type GateVerdict struct {
	// Closed is set when the node now carries the taint for this rule.
	Closed bool
	// WantsTaint is set when the rule wants the taint there, whoever put it or is yet to.
	WantsTaint bool
	// Disrupted is set when the node, as it now is, counts against maxUnavailable.
	Disrupted bool
	// WillDisrupt is set when the decision closes an open node, and so needs a slot.
	WillDisrupt bool
	// Held is set when it would, but there is no slot.
	Held bool
	// AddsTaint and Removes say what the decision does to the taint or, in a dry run, would do.
	AddsTaint, RemovesTaint bool
	// LacksCondition is set when the node does not report one of the rule's conditions.
	LacksCondition bool
}

// escalate moves a verdict to a state, unless it is already in that or a graver one.
func (v *Verdict) escalate(state State, reason, message string) {
	if state > v.State {
		v.State, v.Reason, v.Message = state, reason, message
	}
}

func (v *Verdict) markChanging() {
	v.Changing = true
	v.escalate(Pending, "", v.Message)
}
