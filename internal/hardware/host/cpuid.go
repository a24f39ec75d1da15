package host

import (
	"cmp"
	"fmt"
	"io/fs"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/klauspost/cpuid/v2"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

var runsNotInLabel = regexp.MustCompile(`[^-\w.]+`)

// armFlags are the kernel's flags that NFD has names for. The kernel has added more since.
var armFlags = strings.Fields(`
	aes afp asimd asimddp asimdfhm asimdhp asimdrdm atomics bf16 bti cpuid crc32 dcpodp dcpop dgh dit ebf16 ecv evtstrm
	fcma flagm flagm2 fp fphp frint i8mm ilrcpc jscvt lrcpc mte mte3 paca pacg pmull rng rpres sb sha1 sha2 sha3 sha512
	sm3 sm4 sme smeb16f32 smef16f32 smef32f32 smef64f64 smefa64 smei16i64 smei8i32 ssbs sve sve2 sveaes svebf16
	svebitperm sveebf16 svef32mm svef64mm svei8mm svepmull svesha3 svesm4 uscat wfxt`)

// cpuFeatures asks the processor that this program runs on, which says nothing about a copy of some machine.
func (f files) cpuFeatures() (*pb.Host, error) {
	switch {
	case f.Live && runtime.GOARCH == "amd64":
		return &pb.Host{Cpu: x86Features(cpuid.CPU)}, nil
	case f.Live && runtime.GOARCH == "arm64":
		p, err := f.firstProcessor()
		return &pb.Host{Cpu: armFeatures(p)}, err
	default:
		return nil, fs.ErrNotExist
	}
}

func x86Features(info cpuid.CPUInfo) *pb.Cpu {
	features := info.FeatureSet()
	for level := range info.X64Level() {
		features = append(features, fmt.Sprint("X86_64_V", level+1))
	}
	cpu := &pb.Cpu{Features: sortedSet(features), Avx10Version: int32(info.AVX10Level)}
	switch {
	case !info.Has(cpuid.HYPERVISOR):
		cpu.Hypervisor = "none"
	case info.HypervisorVendorID != cpuid.VendorUnknown:
		cpu.Hypervisor = strings.ToLower(info.HypervisorVendorID.String())
	default:
		cpu.Hypervisor = cmp.Or(runsNotInLabel.ReplaceAllString(info.HypervisorVendorString, "_"), "unknown")
	}
	return cpu
}

// armFeatures gives the hypervisor as none, as NFD does: an Arm processor does not say whether it runs under one.
func armFeatures(p processor) *pb.Cpu {
	var features []string
	for flag := range strings.FieldsSeq(p["Features"]) {
		if slices.Contains(armFlags, flag) {
			features = append(features, strings.ToUpper(flag))
		}
	}
	return &pb.Cpu{Features: sortedSet(features), Hypervisor: "none"}
}
