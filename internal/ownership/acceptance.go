package ownership

import "time"

// Acceptance is a value of AcceptedAnnotation. `muster accept` writes the time, but any text will do.
type Acceptance string

// Time returns when the acceptance was made, or the zero time if it does not say.
func (a Acceptance) Time() time.Time {
	at, err := time.Parse(time.RFC3339Nano, string(a))
	if at = at.UTC(); err != nil || at.Year() < 1 || at.Year() > 9999 {
		return time.Time{}
	}
	return at
}

// Follows reports whether this is a new acceptance. Removing the annotation is not one, and neither is putting an older
// value back, as a restore does.
func (a Acceptance) Follows(earlier Acceptance) bool {
	return a != "" && a != earlier && (a.Time().IsZero() || a.Time().After(earlier.Time()))
}
