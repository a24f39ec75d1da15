package ownership

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

// GateState says whether an Override forces a gate open or closed.
type GateState string

// The states of a gate.
const (
	GateOpen   GateState = "open"
	GateClosed GateState = "closed"
)

// Override forces one gate open or closed on one node until a given time. It is stored as JSON in the node's annotation
// OverridePrefix + the rule's name.
type Override struct {
	State  GateState `json:"state"`
	Until  time.Time `json:"until"`
	Reason string    `json:"reason"`
}

// ParseOverride reads the annotation's value.
func ParseOverride(text string) (Override, error) {
	var override Override
	if err := json.Unmarshal([]byte(text), &override); err != nil {
		return Override{}, fmt.Errorf("want JSON with state, until and reason: %w", err)
	}
	return override, override.Validate()
}

// Validate returns an error if a field is missing or invalid.
func (o Override) Validate() error {
	switch {
	case o.State != GateOpen && o.State != GateClosed:
		return errors.New(`state must be "open" or "closed"`)
	case o.Until.IsZero():
		return errors.New("until must be a time, such as 2030-01-02T15:04:05Z")
	case strings.TrimSpace(o.Reason) == "":
		return errors.New("reason must not be empty")
	}
	return nil
}
