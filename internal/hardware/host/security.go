package host

import (
	"strconv"
	"strings"

	"github.com/klauspost/cpuid/v2"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

// confidentialVMs are the kinds of confidential virtual machine that KVM can run.
var confidentialVMs = []struct {
	module, parameter string
	enabledKey        string
	// capacityKey is for how many can run at once. The misc cgroup controller lists that under the parameter's name.
	capacityKey string
}{
	{"kvm_intel", "tdx", "tdx.enabled", "tdx.total_keys"},
	{"kvm_amd", "sev", "sev.enabled", "sev.asids"},
	{"kvm_amd", "sev_es", "sev.es.enabled", "sev.encrypted_state_ids"},
	{"kvm_amd", "sev_snp", "sev.snp.enabled", ""},
}

func (f files) security() (*pb.Host, error) {
	security := map[string]string{}
	if f.Live {
		security = processorSecurity(cpuid.CPU)
	}
	for _, kind := range confidentialVMs {
		setting, err := f.optionalText("sys/module/" + kind.module + "/parameters/" + kind.parameter)
		if err != nil {
			return nil, err
		}
		if setting != "Y" && setting != "1" {
			continue
		}
		security[kind.enabledKey] = "true"
		_, capacities, err := f.firstOf(maxAttribute, "sys/fs/cgroup/misc.capacity", "sys/fs/cgroup/misc/misc.capacity")
		if unlessMissing(err) != nil {
			return nil, err
		}
		for line := range strings.Lines(string(capacities)) {
			if count, ok := strings.CutPrefix(line, kind.parameter+" "); ok && kind.capacityKey != "" {
				security[kind.capacityKey] = sysroot.ValidUTF8(strings.TrimSpace(count))
			}
		}
	}
	return &pb.Host{Cpu: &pb.Cpu{Security: security}}, nil
}

func processorSecurity(info cpuid.CPUInfo) map[string]string {
	security := map[string]string{}
	// Only root can ask whether the firmware has turned SGX on, but it sets memory aside for enclaves when it does.
	var enclaveBytes uint64
	for _, section := range info.SGX.EPCSections {
		enclaveBytes += section.EPCSize
	}
	if info.SGX.Available && enclaveBytes > 0 {
		security["sgx.enabled"], security["sgx.epc"] = "true", strconv.FormatUint(enclaveBytes, 10)
	}
	if info.Has(cpuid.TDX_GUEST) {
		security["tdx.protected"] = "true"
	}
	return security
}
