package node

// State summarises the effect of one rule on one node. The states are ordered by severity, and if several apply, the
// most severe is reported.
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
	ReasonInvalidFeatures  = "InvalidFeatures"
	ReasonRecordTooLarge   = "RecordTooLarge"
	ReasonStalled          = "Stalled"
	ReasonNotOnAWS         = "NotOnAws"
	ReasonMaxUnavailable   = "MaxUnavailable"
	ReasonMaxRemovals      = "MaxRemovals"
)

// Verdict is the outcome of one rule on one node.
type Verdict struct {
	Rule *Rule
	// Selected is false if the rule does not select the node and only still owns something on it. It may also be false
	// while the selector depends on an undecided label.
	Selected bool
	// Matches is set when a label rule's `when` holds, or a pool finds a device. While the rule cannot tell, it is set if
	// the node carries the rule's keys.
	Matches bool
	State   State
	// Changing is set when the node's patch has a change for this rule, or would have if the rule were not a dry run.
	Changing bool
	// Reason is set when State is Failed or Held.
	Reason string
	// Message explains the verdict to a person.
	Message string
	Gate    GateVerdict
	Removal RemovalVerdict
	NIC     NICVerdict
}

// GateVerdict is the part of a Verdict that only a gate has, or a NICPolicy for its taint and its slot.
type GateVerdict struct {
	// Closed is set when the node now carries the taint for this rule.
	Closed bool
	// WantsTaint is set when the rule wants the node to have the taint, whether or not it has it yet.
	WantsTaint bool
	// Disrupted is set when the gate has closed the node in a way that counts against maxUnavailable.
	Disrupted bool
	// WillDisrupt is set when this decision closes a node that is in use, or adds a NoExecute taint. Either needs a slot
	// under maxUnavailable.
	WillDisrupt bool
	// Held is set when the gate would close the node, but maxUnavailable has no free slot.
	Held bool
	// Stalled is set when a node that needed no slot has been closed without passing for longer than a start-up takes.
	Stalled bool
	// AddsTaint and RemovesTaint say what the decision does to the taint, or would do if the rule were not a dry run.
	AddsTaint, RemovesTaint bool
	// LacksCondition is set when the node does not report one of the rule's conditions.
	LacksCondition bool
}

// escalate sets the verdict's state, reason and message, unless its state is already at least as severe.
func (v *Verdict) escalate(state State, reason, message string) {
	if state > v.State {
		v.State, v.Reason, v.Message = state, reason, message
	}
}

func (v *Verdict) markChanging() {
	v.Changing = true
	v.escalate(Pending, "", v.Message)
}
