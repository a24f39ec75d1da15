package host

import (
	"testing"

	"github.com/klauspost/cpuid/v2"
	"github.com/stretchr/testify/assert"
)

func TestArmProcessor(t *testing.T) {
	m := newMachine(t, "proc/cpuinfo", "processor\t: 0\nFeatures\t: fp asimd aes sve2 cssc\nCPU implementer\t: 0x41\n"+
		"CPU architecture: 8\nCPU variant\t: 0x1\nCPU part\t: 0xd4f\nCPU revision\t: 2\n\nprocessor\t: 1\nCPU part\t: 0xd80")
	assertJSON(t, `{"vendorId": "ARM", "family": 31, "model": 54514, "flags": ["aes", "asimd", "cssc", "fp", "sve2"]}`, m.host().GetCpu())
	assertJSON(t, `{"features": ["AES", "FP", "SVE2"], "hypervisor": "none"}`, armFeatures(processor{"Features": "fp aes sve2 cssc"}))
}

func TestAnotherArchitectureHasNoModel(t *testing.T) {
	assert.Contains(t, newMachine(t, "proc/cpuinfo", "processor\t: 0\ncpu\t\t: POWER9").host().GetAbsent(), "cpu.vendorId")
}

func TestX86Features(t *testing.T) {
	var info cpuid.CPUInfo
	info.Enable(cpuid.CMOV, cpuid.CMPXCHG8, cpuid.X87, cpuid.FXSR, cpuid.MMX, cpuid.SYSCALL, cpuid.SSE, cpuid.SSE2)
	assertJSON(t, `{"features": ["CMOV", "CMPXCHG8", "FXSR", "MMX", "SSE", "SSE2", "SYSCALL", "X86_64_V1", "X87"], "hypervisor": "none"}`, x86Features(info))

	info.Enable(cpuid.HYPERVISOR)
	assert.Equal(t, "unknown", x86Features(info).GetHypervisor())
	info.HypervisorVendorString = "New (R) HV"
	assert.Equal(t, "New_R_HV", x86Features(info).GetHypervisor())
	info.HypervisorVendorID = cpuid.KVM
	assert.Equal(t, "kvm", x86Features(info).GetHypervisor())
}

func TestOfflineThreadsAreNotCounted(t *testing.T) {
	const cpus = "sys/bus/cpu/devices/"
	m := newMachine(t, cpus+"cpu0/topology/thread_siblings_list", "0", cpus+"cpu0/topology/physical_package_id", "0", cpus+"cpu1/online", "0")
	assertJSON(t, `{"sockets": 1}`, m.host().GetCpu())
}

func TestPowerSettings(t *testing.T) {
	const policy = cpuFolder + "cpufreq/policy"
	m := newMachine(t,
		cpuFolder+"intel_pstate/status", "active", cpuFolder+"intel_pstate/no_turbo", "0", cpuFolder+"cpufreq/boost", "1",
		policy+"0/affected_cpus", "0", policy+"0/scaling_governor", "performance",
		policy+"1/affected_cpus", "", policy+"1/scaling_governor", "powersave",
		cpuFolder+"cpuidle/current_driver", "intel_idle", "sys/module/intel_idle/parameters/max_cstate", "9")
	assertJSON(t, `{"pstate": {"status": "active", "turbo": "true", "scaling_governor": "performance"}, "cstate": {"enabled": "true"}}`, m.host().GetCpu())

	m.set(policy+"1/affected_cpus", "1", cpuFolder+"intel_pstate/no_turbo", "1", "sys/module/intel_idle/parameters/max_cstate", "0")
	assertJSON(t, `{"pstate": {"status": "active", "turbo": "false"}, "cstate": {"enabled": "false"}}`, m.host().GetCpu())

	m.set(cpuFolder+"intel_pstate/status", "off", cpuFolder+"cpuidle/current_driver", "acpi_idle")
	assert.Empty(t, m.host().GetCpu().GetPstate())
	assert.Empty(t, m.host().GetCpu().GetCstate())
}

func TestConfidentialComputing(t *testing.T) {
	const amd = "sys/module/kvm_amd/parameters/"
	m := newMachine(t, amd+"sev", "Y", amd+"sev_es", "1", amd+"sev_snp", "N", "sys/fs/cgroup/misc.capacity", "sev_es 99\nsev 907")
	assert.Equal(t, texts{"sev.enabled": "true", "sev.asids": "907", "sev.es.enabled": "true", "sev.encrypted_state_ids": "99"}, m.host().GetCpu().GetSecurity())

	info := cpuid.CPUInfo{SGX: cpuid.SGXSupport{Available: true}}
	assert.Empty(t, processorSecurity(info), "the firmware has SGX off")
	info.SGX.EPCSections = []cpuid.SGXEPCSection{{EPCSize: 1024}, {EPCSize: 2048}}
	info.Enable(cpuid.TDX_GUEST)
	assert.Equal(t, texts{"sgx.enabled": "true", "sgx.epc": "3072", "tdx.protected": "true"}, processorSecurity(info))
}
