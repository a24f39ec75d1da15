// Package fault names the things that can be wrong with a machine, and says how severe each is.
package fault

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// Severity says how much a fault matters.
type Severity string

// The severities.
const (
	// Fatal means that the device cannot be trusted with work.
	Fatal Severity = "Fatal"
	// Degraded means that it works, but slowly or unreliably.
	Degraded Severity = "Degraded"
	// Notice means that something happened which needs no repair, such as an error in an application.
	Notice Severity = "Notice"
)

// Severities lists the severities, the worst first.
var Severities = []Severity{Fatal, Degraded, Notice}

// MaxReported is how many faults an inventory may hold. Past that, the least severe are left out.
const MaxReported = 256

// NoAnswer is the message of a NotResponding fault that no probe has worded.
const NoAnswer = "it did not answer when it was last awake"

// maxMessage is the longest message, in characters. It keeps a fault small enough to be stored on a Node.
const maxMessage = 120

// New returns a fault with the severity that the Table gives it. The message may be any bytes.
func New(code Code, number int32, address, message string) *pb.Fault {
	return &pb.Fault{
		Code: string(code), Severity: string(SeverityOf(code, number)), PciAddress: address, Number: number,
		Message: fmt.Sprintf("%.*s", maxMessage, strings.ToValidUTF8(message, "\uFFFD")),
	}
}

// IsSerious reports whether a fault is Fatal or Degraded.
func IsSerious(f *pb.Fault) bool {
	return Severity(f.GetSeverity()) == Fatal || Severity(f.GetSeverity()) == Degraded
}

// Key identifies a fault on one machine.
type Key struct {
	Code    Code   `json:"code"`
	Number  int32  `json:"number,omitempty"`
	Address string `json:"at,omitempty"`
}

// KeyOf returns a fault's Key.
func KeyOf(f *pb.Fault) Key { return Key{Code(f.GetCode()), f.GetNumber(), f.GetPciAddress()} }

// Compare orders keys by address, then by code and number.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Address, other.Address), cmp.Compare(k.Code, other.Code), cmp.Compare(k.Number, other.Number))
}

// Name returns the code, with the number if there is one, as in "Xid 79".
func (k Key) Name() string {
	if k.Number == 0 {
		return string(k.Code)
	}
	return fmt.Sprintf("%s %d", k.Code, k.Number)
}

// Describe returns a fault in words, as in "0000:1b:00.0 has Xid 79: GPU has fallen off the bus".
func Describe(f *pb.Fault) string {
	return fmt.Sprintf("%s has %s: %s", cmp.Or(f.GetPciAddress(), "the host"), KeyOf(f).Name(), f.GetMessage())
}

// Sorted returns the faults in the order that an inventory has them, and no more than it may hold.
func Sorted(faults []*pb.Fault) []*pb.Fault {
	rank := func(f *pb.Fault) int { return slices.Index(Severities, Severity(f.GetSeverity())) }
	sorted := slices.SortedFunc(slices.Values(faults), func(a, b *pb.Fault) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), KeyOf(a).Compare(KeyOf(b)))
	})
	return sorted[:min(len(sorted), MaxReported)]
}

// Attach returns the devices, each with those of the faults that have its address. It modifies neither argument.
func Attach(devices []*pb.Device, faults []*pb.Fault) []*pb.Device {
	byAddress := map[string][]*pb.Fault{}
	for _, f := range faults {
		byAddress[f.GetPciAddress()] = append(byAddress[f.GetPciAddress()], f)
	}
	devices = slices.Clone(devices)
	for i, device := range devices {
		if own := byAddress[device.GetPciAddress()]; len(own)+len(device.GetFaults()) > 0 {
			devices[i] = proto.CloneOf(device)
			devices[i].Faults = own
		}
	}
	return devices
}
