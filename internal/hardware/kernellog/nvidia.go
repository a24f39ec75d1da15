package kernellog

import (
	"regexp"
	"strconv"
	"strings"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
)

const (
	xidOffTheBus      = 79
	xidFirstNVLink    = 144
	xidLastNVLink     = 150
	xidRecoveryAction = 154

	// maxRecordsBetween is how many records may lie between the first and the last line of one message.
	maxRecordsBetween = 16
)

var (
	xidLine  = regexp.MustCompile(`^NVRM: Xid \((?:PCI:)?` + addressPattern + `(?: GPU-I:\d+(?: GPU-CI:\d+)?)?\): (\d{1,9})(?:,|$| )`)
	sxidLine = regexp.MustCompile(`^nvidia-nvswitch\d+: SXid \((?:PCI:)?` + addressPattern + `\): (\d{1,9})(?:,|$| )`)

	lostGPULine = regexp.MustCompile(`^NVRM: GPU (?:at )?(?:PCI:)?` + addressPattern + `:? (?:GPU )?has fallen off the bus`)
	// This begins the message of three lines about a lost GPU, and also others, such as that a GPU is not supported.
	namedGPULine = regexp.MustCompile(`^NVRM: The NVIDIA GPU ` + addressPattern)

	processPrefix  = regexp.MustCompile(`^pid=[^,]*, name=`)
	nvlinkSeverity = regexp.MustCompile(`\b(?:Fatal|Nonfatal)\b`)
	recoveryAction = regexp.MustCompile(` to 0x[[:xdigit:]]+ \(([^(),]*)\)$`)
)

func (p *parser) parseXid(text string) *pb.Fault {
	match := xidLine.FindStringSubmatch(text)
	if match == nil {
		return nil
	}
	number, _ := strconv.ParseInt(match[2], 10, 32)
	message := strings.TrimPrefix(strings.TrimSpace(text[len(match[0]):]), "pid='<unknown>', name=<unknown>, ")
	f := newFault(fault.Xid, int32(number), fullAddress(match[1], p.gpuIn), message)
	switch {
	case number >= xidFirstNVLink && number <= xidLastNVLink:
		if words := nvlinkSeverity.FindAllString(afterName(message), -1); len(words) > 0 && words[len(words)-1] == "Nonfatal" {
			f.Severity = string(fault.Notice)
		}
	case number == xidRecoveryAction:
		action := recoveryAction.FindStringSubmatch(afterName(message))
		if action != nil && !strings.Contains(action[1], "Reset") && !strings.Contains(action[1], "Reboot") {
			f.Severity = string(fault.Notice)
		}
	}
	return f
}

// afterName returns the part of an Xid's message that the driver alone wrote. A name is followed by ", " but may also
// hold that, so this cuts at the last one that is near enough to be the name's end.
func afterName(message string) string {
	prefix := processPrefix.FindString(message)
	if prefix == "" {
		return message
	}
	rest := message[len(prefix):]
	_, after, _ := strings.Cut(rest, ", ")
	for offset, length := 0, 0; offset < len(rest) && length <= maxName; length++ {
		if strings.HasPrefix(rest[offset:], ", ") {
			after = rest[offset+len(", "):]
		}
		if strings.HasPrefix(rest[offset:], `\x`) {
			offset += len(`\xNN`)
		} else {
			offset++
		}
	}
	return after
}

// parseLostGPU finds the messages that say that a GPU is off the bus without an Xid. The one of three lines is a single
// record when it comes from the kernel, and three if something has split it on its way into a file.
func (p *parser) parseLostGPU(text string, sequence uint64) *pb.Fault {
	var address string
	if match := lostGPULine.FindStringSubmatch(text); match != nil {
		address = match[1]
	} else if match := namedGPULine.FindStringSubmatch(text); match != nil {
		if !strings.Contains(text, "fallen off the bus") {
			p.namedGPU, p.namedGPUAt = match[1], sequence
			return nil
		}
		address, p.namedGPU = match[1], ""
	} else if strings.HasPrefix(text, "NVRM: fallen off the bus") && sequence-p.namedGPUAt <= maxRecordsBetween {
		address, p.namedGPU = p.namedGPU, ""
	}
	if address == "" {
		return nil
	}
	return newFault(fault.Xid, xidOffTheBus, fullAddress(address, p.gpuIn), "GPU has fallen off the bus.")
}

func parseSXid(text string) *pb.Fault {
	match := sxidLine.FindStringSubmatch(text)
	if match == nil {
		return nil
	}
	number, _ := strconv.ParseInt(match[2], 10, 32)
	f := newFault(fault.SXid, int32(number), fullAddress(match[1], nil), text[len(match[0]):])
	if strings.HasPrefix(f.GetMessage(), "Fatal") {
		f.Severity = string(fault.Fatal)
	}
	return f
}
