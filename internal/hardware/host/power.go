package host

import (
	"errors"
	"strconv"

	"golang.org/x/sys/unix"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

const cpuFolder = "sys/devices/system/cpu/"

func (f files) pstate() (*pb.Host, error) {
	status, err := f.optionalText(cpuFolder + "intel_pstate/status")
	if status == "" || status == "off" {
		return &pb.Host{}, err
	}
	pstate := map[string]string{"status": status}
	noTurbo, err := f.optionalText(cpuFolder + "intel_pstate/no_turbo")
	if err != nil {
		return nil, err
	}
	if noTurbo != "" {
		pstate["turbo"] = strconv.FormatBool(noTurbo == "0")
	}
	if status == "active" {
		governor, err := f.commonGovernor()
		if err != nil {
			return nil, err
		}
		if governor != "" {
			pstate["scaling_governor"] = governor
		}
	}
	return &pb.Host{Cpu: &pb.Cpu{Pstate: pstate}}, nil
}

// commonGovernor returns the governor of the processors that are online, or "" if they differ.
func (f files) commonGovernor() (string, error) {
	policies, err := f.optionalList(cpuFolder + "cpufreq")
	var common string
	for _, policy := range policies {
		folder := cpuFolder + "cpufreq/" + policy
		// The folder has files as well as policies. A policy whose processors are offline answers EBUSY.
		cpus, err := f.optionalText(folder + "/affected_cpus")
		if err == nil && cpus == "" || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.EBUSY) {
			continue
		}
		governor, err := f.optionalText(folder + "/scaling_governor")
		if err != nil || common != "" && governor != common {
			return "", err
		}
		common = governor
	}
	return common, err
}

func (f files) cstate() (*pb.Host, error) {
	if driver, err := f.optionalText(cpuFolder + "cpuidle/current_driver"); driver != "intel_idle" {
		return &pb.Host{}, err
	}
	deepest, err := f.number("sys/module/intel_idle/parameters/max_cstate")
	return &pb.Host{Cpu: &pb.Cpu{Cstate: map[string]string{"enabled": strconv.FormatBool(deepest > 0)}}}, err
}
