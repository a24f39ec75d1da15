package ownership

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"github.com/nodemuster/nodemuster/internal/hardware/baseline"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
)

// Hardware is what is remembered of the machine behind a Node. It still applies when the Node is restored or registers
// again, and ends when another machine takes the Node's name.
type Hardware struct {
	Machine MachineID `json:"machine,omitzero"`
	// Baseline has each device that the machine has had since its hardware was last accepted.
	Baseline baseline.Baseline `json:"devices,omitzero"`
	Faults   fault.Memory      `json:"faults,omitzero"`
}

// Accept returns what is left once an operator has accepted the hardware as it is.
func (h Hardware) Accept(acceptance Acceptance) Hardware {
	return Hardware{Machine: h.Machine, Faults: h.Faults.Accept(acceptance.Time())}
}

// Merge adds what a planner has observed of the same machine.
func (h Hardware) Merge(observed Hardware) Hardware {
	return Hardware{cmp.Or(h.Machine, observed.Machine), h.Baseline.Merge(observed.Baseline), h.Faults.Merge(observed.Faults)}
}

// Equal reports whether two values are stored the same.
func (h Hardware) Equal(other Hardware) bool {
	return h.Machine == other.Machine && h.Baseline.Equal(other.Baseline) && h.Faults.Equal(other.Faults)
}

// ParseHardware reads the JSON of a Hardware on its own, as a snapshot holds it.
func ParseHardware(text string) (h Hardware, err error) {
	if err := json.Unmarshal([]byte(text), &h); err != nil {
		return h, err
	}
	return h, h.check()
}

func (h Hardware) check() error {
	faults := h.Faults.Faults
	if len(faults) == 0 {
		return nil
	}
	// Go can parse some times that it cannot encode again.
	if _, err := json.Marshal(faults); err != nil || len(faults) > fault.MaxRemembered {
		return errors.New("its faults are out of range")
	}
	slices.SortStableFunc(faults, func(a, b fault.Remembered) int { return a.Compare(b.Key) })
	return nil
}
