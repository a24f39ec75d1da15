package expr

import (
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/hardware/part"
)

// UnknownFactError is ErrUnknown for a fact about the host. It is the fact's path, such as host.kernel.config.
type UnknownFactError string

func (e UnknownFactError) Error() string { return "the probe has no value for " + string(e) }

// Is makes errors.Is find ErrUnknown.
func (UnknownFactError) Is(target error) bool { return target == ErrUnknown }

// hostFact is a field of the host that has no value. If it is absent, has() may still ask for it.
type hostFact struct {
	path   string
	absent bool
}

// checkReported returns an error if a report lacks the whole of a variable that the expression reads.
func (p *Program) checkReported(m *machine.Machine) error {
	switch {
	case p.reads.host && m.Host == nil:
		return UnknownFactError("host")
	case p.reads.pci && m.Parts[part.PCI] == nil && (m.Host == nil || !m.Complete):
		return UnknownFactError("pci")
	default:
		return nil
	}
}

// setHost gives a run its `host`, and hides the facts that have no value.
func (a *activation) setHost() {
	a.host, a.hidden.facts = a.Machine.Parts.JoinHost(a.Machine.Host), map[messageField]hostFact{}
	hidden := map[proto.Message][]string{}
	hide := func(path string, absent bool) {
		message, steps := proto.Message(a.host), strings.Split(path, ".")
		for i, step := range steps {
			field := fieldOf(message, step)
			if field == nil {
				return // A newer probe knows more facts than any expression here can name.
			}
			if last := i == len(steps)-1; last || field.Kind() != protoreflect.MessageKind || field.Cardinality() == protoreflect.Repeated {
				hidden[message] = append(hidden[message], field.JSONName())
				a.hidden.facts[messageField{message, field.JSONName()}] = hostFact{"host." + path, absent}
				return
			}
			// Only the host itself is this run's own copy, so only there can an unset message be filled in.
			if !message.ProtoReflect().Has(field) && message != proto.Message(a.host) {
				return
			}
			message = message.ProtoReflect().Mutable(field).Message().Interface()
		}
	}
	for _, path := range a.host.GetAbsent() {
		hide(path, true)
	}
	for _, path := range a.host.GetUnknown() {
		hide(path, false)
	}
	a.hidden.add(hidden)
}

// hideUnreadableIDs hides the ids that a function in `pci` lacks.
func (a *activation) hideUnreadableIDs() {
	hidden := map[proto.Message][]string{}
	for _, function := range a.Machine.Parts.Functions() {
		if function.GetVendorId() == "" {
			hidden[function] = []string{"vendorId", "deviceId", "subsystemVendorId", "subsystemDeviceId", "totalVfs"}
		}
		if function.GetPciClass() == "" {
			hidden[function] = append(hidden[function], "pciClass")
		}
	}
	a.hidden.add(hidden)
}
