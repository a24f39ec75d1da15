package v1alpha1

import (
	"encoding/json"
	"time"

	"github.com/nodemuster/nodemuster/internal/duration"
)

// Duration is a length of time, such as 90s, 10m, 12h or 30d. It is metav1.Duration with days as one more unit.
//
// CEL's duration() has no days, so the rule matches them with the pattern that duration.Parse uses.
//
// +kubebuilder:validation:Type=string
// +kubebuilder:validation:MaxLength=64
// +kubebuilder:validation:XValidation:rule="self.matches('^[0-9]{1,5}([.][0-9]+)?d([0-9]{1,5}h)?([0-9]{1,5}m)?([0-9]{1,5}s)?$') || self.matches('^[-+]?(0|([0-9.]+([nuµμm]?s|m|h))+)$') && duration(self) >= duration('0s')",message="must be a duration such as 90s, 10m, 12h or 30d, and not negative"
type Duration struct {
	time.Duration `json:"-"`
}

// MarshalJSON writes hours and not days, as metav1.Duration does.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(d.String()) }

// UnmarshalJSON reads a duration from a string.
func (d *Duration) UnmarshalJSON(encoded []byte) (err error) {
	var text string
	if err := json.Unmarshal(encoded, &text); err != nil {
		return err
	}
	d.Duration, err = duration.Parse(text)
	return err
}
