// Package duration reads a length of time as people write it: in Go's notation, or in days.
package duration

import (
	"fmt"
	"regexp"
	"time"
)

// inDays matches a duration that starts with a number of days. The limits on its digits keep the sum from overflowing.
// The CRDs have the same pattern, in the validation of v1alpha1.Duration.
var inDays = regexp.MustCompile(`^([0-9]{1,5}(?:[.][0-9]+)?)d((?:[0-9]{1,5}h)?(?:[0-9]{1,5}m)?(?:[0-9]{1,5}s)?)$`)

// Parse reads whatever time.ParseDuration does, and also days, as in 30d, 1.5d or 1d12h. A day is always 24 hours.
func Parse(text string) (time.Duration, error) {
	// Days are read as hours, and multiplied afterwards.
	days, rest := "0", text
	if parts := inDays.FindStringSubmatch(text); parts != nil {
		days, rest = parts[1]+"h", "0s"+parts[2]
	}
	dayCount, dayErr := time.ParseDuration(days)
	remainder, err := time.ParseDuration(rest)
	if dayErr != nil || err != nil {
		return 0, fmt.Errorf("%.64q is not a duration such as 90s, 10m, 12h or 30d", text)
	}
	return 24*dayCount + remainder, nil
}
