package kernellog

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
)

// A workload chooses its own name, of up to maxName bytes. Drivers print it inside their lines, and the kernel begins
// some lines with it, such as those about a segfault. So every pattern is anchored at the start, and needs more than
// maxName bytes of the driver's own text before anything that a workload could have chosen.
const maxName = 15

// addressPattern is a PCI address as NVIDIA's drivers write it. It may lack the domain or the function, and the domain may
// have eight digits or be in upper case.
const addressPattern = `((?:[[:xdigit:]]{4,8}:)?[[:xdigit:]]{2}:[[:xdigit:]]{2}(?:\.[[:xdigit:]]{1,2})?)`

var (
	mlx5Line = regexp.MustCompile(`^mlx5_core ([[:xdigit:]]{4,8}:[[:xdigit:]]{2}:[[:xdigit:]]{2}\.[0-7]): (?:[\w.:]+:\d+:(?:\(pid \d+\):)? )?`)
	// The Neuron runtime writes these lines through its driver. The time, or the driver's own prefix, may come first.
	neuronLine = regexp.MustCompile(`^(?:neuron:ncdev_printk: )?(?:\[?\d{4}-\w{2,3}-\d\d[T ]\d\d:\d\d:\d\d[\d:.+Z-]*\]?:? )?` +
		`NEURON_HW_ERR=((?:SRAM|NC|HBM)_UNCORRECTABLE_ERROR|DMA_ERROR)\b`)
	neuronDevice = regexp.MustCompile(` nd-id=(\d{1,3})\b`)

	mlx5Failures = []string{"health compromised", "unrecoverable hardware error", "leak of a command resource"}
)

// parser finds the faults in a series of records.
type parser struct {
	// gpuIn returns the address of the GPU in a slot such as 0000:1b:00, or "" if it knows of none.
	gpuIn func(slot string) string
	// namedGPU is the subject of the last message that may go on to say, in a later record, that it is off the bus.
	namedGPU   string
	namedGPUAt uint64
}

// parse returns the fault that a record reports, with no sequence number, or nil.
func (p *parser) parse(r record) *pb.Fault {
	if !r.fromKernel {
		return nil
	}
	text := strings.TrimSuffix(string(r.text), `\x0a`)
	switch {
	case strings.HasPrefix(text, "NVRM: Xid"):
		return p.parseXid(text)
	case strings.HasPrefix(text, "NVRM: "):
		return p.parseLostGPU(text, r.sequence)
	case strings.HasPrefix(text, "nvidia-nvswitch"):
		return parseSXid(text)
	case strings.HasPrefix(text, "mlx5_core "):
		return parseMlx5(text)
	default:
		return parseNeuron(text)
	}
}

func parseMlx5(text string) *pb.Fault {
	match := mlx5Line.FindStringSubmatch(text)
	if match == nil {
		return nil
	}
	message := text[len(match[0]):]
	for _, failure := range mlx5Failures {
		if strings.Contains(message, failure) {
			return newFault(fault.Mlx5Error, 0, fullAddress(match[1], nil), message)
		}
	}
	return nil
}

// parseNeuron returns a fault of the host. The line has the device's index, and only an ioctl maps that to an address.
func parseNeuron(text string) *pb.Fault {
	match := neuronLine.FindStringSubmatch(text)
	if match == nil {
		return nil
	}
	message := match[1]
	if device := neuronDevice.FindStringSubmatch(text); device != nil {
		message += " on neuron" + device[1]
	}
	return newFault(fault.NeuronError, 0, "", message)
}

// fullAddress writes an address that a pattern matched as sysfs does. If the function is missing it asks gpuIn, which may be nil.
func fullAddress(written string, gpuIn func(slot string) string) string {
	slot, function, hasFunction := strings.Cut(strings.ToLower(written), ".")
	var domain uint64
	if len(slot) > len("00:00") {
		var digits string
		digits, slot, _ = strings.Cut(slot, ":")
		domain, _ = strconv.ParseUint(digits, 16, 32)
	}
	slot = fmt.Sprintf("%04x:%s", domain, slot)
	if !hasFunction && gpuIn != nil {
		if address := gpuIn(slot); address != "" {
			return address
		}
	}
	number, _ := strconv.ParseUint(function, 16, 8)
	return fmt.Sprintf("%s.%d", slot, number&7)
}

// newFault is fault.New with a printable message. The kernel has seen to that, but whoever wrote a file may not have.
func newFault(code fault.Code, number int32, address, message string) *pb.Fault {
	return fault.New(code, number, address, strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, strings.TrimSpace(message)))
}
