package sriov

import (
	"fmt"
	"strings"
	"unicode"
)

// Problem says why an adapter could not be read, or is not as wanted. It is the type of every error from Host.Read and
// Host.Apply, except for their context's.
type Problem struct {
	Reason Reason
	// Message is printable text for a status. It does not name the adapter.
	Message string
}

func (p *Problem) Error() string { return p.Message }

// Reason is a kind of Problem, in the form of a Kubernetes condition's reason.
type Reason string

// These are known before anything is written.
const (
	Invalid         Reason = "Invalid"
	NotSupported    Reason = "SriovNotSupported"
	TooManyVFs      Reason = "TooManyVfs"
	DriverNotLoaded Reason = "DriverNotLoaded"
	IOMMUOff        Reason = "IommuOff"
	MTUNotSupported Reason = "MtuNotSupported"
)

// These mean that the adapter has no State for now.
const (
	NotFound   Reason = "DeviceNotFound"
	Unreadable Reason = "Unreadable"
	Busy       Reason = "Busy" // a change is under way, by this process or another
	Hung       Reason = "Hung" // a read or a write has not returned, and none is started until it does
)

// These mean that Apply held back. They are not failures.
const (
	NeedsDisruption Reason = "NeedsDisruption"
	InUse           Reason = "InUse"
)

// These are failures of Apply.
const (
	WriteFailed Reason = "WriteFailed"
	FewerVFs    Reason = "FewerVfs"
	NotApplied  Reason = "NotApplied" // the kernel accepted a write, but does not show its effect
)

func problemf(reason Reason, format string, args ...any) *Problem {
	return &Problem{Reason: reason, Message: printable(fmt.Sprintf(format, args...))}
}

func usef(kind UseKind, format string, args ...any) *Use {
	return &Use{Kind: kind, Phrase: printable(fmt.Sprintf(format, args...))}
}

// printable replaces control characters and invalid bytes, which the name of an interface may have. It also keeps the
// text within the limits of a report.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, fmt.Sprintf("%.500s", text))
}
