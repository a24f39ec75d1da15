package scan

import (
	"slices"
	"strings"
)

type kind int

const (
	other kind = iota
	gpu
	nic
	nvswitch
)

const (
	vendorAmazon    = "1d0f"
	vendorAMD       = "1022" // processors and chipsets
	vendorATI       = "1002" // AMD's GPUs
	vendorGoogle    = "1ae0"
	vendorHabana    = "1da3"
	vendorIntel     = "8086"
	vendorMellanox  = "15b3"
	vendorMicrosoft = "1414"
	vendorNVIDIA    = "10de"

	classNetwork     = "02" // any subclass
	classIBNetwork   = "0207"
	classDisplay     = "03" // any subclass
	class3D          = "0302"
	classOtherBridge = "0680"
	classPeripheral  = "0880"
	classCoprocessor = "0b40"
	classInfiniBand  = "0c06"
	classAccelerator = "12" // any subclass
	classUnassigned  = "ff00"
)

var (
	// Rage XL, Radeon 7000 and ES1000, which drive the consoles of older servers.
	atiConsoleChips = []string{"4752", "5159", "515e"}
	// The first digits of DG1, Arc Alchemist and Flex, Max, and Arc Battlemage.
	intelDiscreteFamilies = []string{"49", "56", "0b", "e2"}
)

// isRelevantClass says whether classify could report a function of this class.
func isRelevantClass(class string) bool {
	return slices.ContainsFunc(
		[]string{classNetwork, classDisplay, classOtherBridge, classPeripheral, classCoprocessor, classInfiniBand, classAccelerator, classUnassigned},
		func(prefix string) bool { return strings.HasPrefix(class, prefix) })
}

func (b bus) classify(f function) kind {
	switch {
	case f.vendor == "":
		return other
	case strings.HasPrefix(f.class, classNetwork), f.class == classInfiniBand:
		return nic
	case f.class == classOtherBridge && f.vendor == vendorNVIDIA:
		return nvswitch
	case strings.HasPrefix(f.class, classDisplay) && b.isDiscreteGPU(f),
		f.class == classPeripheral && f.vendor == vendorAmazon, // Inferentia and Trainium
		f.class == classUnassigned && f.vendor == vendorGoogle, // TPUs
		(strings.HasPrefix(f.class, classAccelerator) || f.class == classCoprocessor) && !isIntelEngine(f):
		return gpu
	default:
		return other
	}
}

// isDiscreteGPU distinguishes GPUs from the other display controllers, which are BMC chips, virtual VGA adapters and
// graphics inside the processor.
func (b bus) isDiscreteGPU(f function) bool {
	switch f.vendor {
	case vendorNVIDIA:
		return true
	case vendorATI:
		return !slices.Contains(atiConsoleChips, f.device) && !b.isAPU(f)
	case vendorIntel:
		// Integrated graphics always has this slot; a hypervisor may put a card there too.
		return f.slot() != "0000:00:02" || slices.Contains(intelDiscreteFamilies, f.device[:2])
	case vendorMicrosoft: // Hyper-V's virtual adapters
		return false
	default:
		return f.class == class3D
	}
}

// isAPU reports whether a function is the graphics inside an AMD processor. Since Zen, that shares a slot with the
// processor's own functions. In earlier processors it is in the slot after the host bridge.
func (b bus) isAPU(f function) bool {
	for _, number := range "1234567" {
		if b.find(f.slot()+"."+string(number)).vendor == vendorAMD {
			return true
		}
	}
	return f.address == "0000:00:01.0" && b.find("0000:00:00.0").vendor == vendorAMD
}

// isIntelEngine spots Intel's accelerators that are not for compute. Those are a laptop's NPU, and every co-processor
// but Xeon Phi: QuickAssist, whether in a processor, a chipset or a card, and the load balancer.
func isIntelEngine(f function) bool {
	return f.vendor == vendorIntel && (f.class == classCoprocessor && !isXeonPhi(f) || f.slot() == "0000:00:0b")
}

// isXeonPhi goes by the device id, which is 225x for Knights Corner and 226x for Knights Landing.
func isXeonPhi(f function) bool {
	return strings.HasPrefix(f.device, "225") || strings.HasPrefix(f.device, "226")
}
