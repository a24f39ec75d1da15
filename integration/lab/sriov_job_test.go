//go:build lab

package lab

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/integration/lab/guest"
	"github.com/nodemuster/nodemuster/integration/lab/vm"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
)

// These helpers run the sriov package alone, with the provisioner's privileges unless a test says otherwise.

func startJob(t *testing.T, g *vm.Guest, command guest.Command, job guest.Job) *vm.Process {
	t.Helper()
	encoded, err := json.Marshal(job)
	require.NoError(t, err)
	command.Args = []string{"/init", guest.ConfigureCommand, string(encoded)}
	return g.Start(command)
}

func runJob(t *testing.T, g *vm.Guest, command guest.Command, job guest.Job) (outcome guest.Outcome) {
	t.Helper()
	output := startJob(t, g, command, job).Wait()
	require.NoError(t, json.Unmarshal([]byte(output), &outcome), output)
	return outcome
}

func harmless(want sriov.Want) guest.Job {
	return guest.Job{Request: sriov.Request{Address: vm.NIC1.Address, Want: want}}
}

func disruptive(want sriov.Want) guest.Job {
	job := harmless(want)
	job.AllowDisruption = true
	return job
}

// configure requires a job to succeed, and returns each function's driver with the MTUs of its interfaces.
func configure(t *testing.T, g *vm.Guest, job guest.Job) (functions []string) {
	t.Helper()
	outcome := runJob(t, g, provisionerPrivileges, job)
	require.Zero(t, outcome.Problem)
	require.Equal(t, fmt.Sprintln(job.Want.NumVFs), g.Read(vm.NIC1.Path("sriov_numvfs")))
	for _, f := range outcome.State.VFs {
		fields := []string{f.Driver}
		for _, i := range f.Interfaces {
			fields = append(fields, fmt.Sprint(i.MTU))
		}
		functions = append(functions, strings.Join(fields, " "))
	}
	return functions
}

// assertRefused asserts that a job ends in a problem before it writes anything.
func assertRefused(t *testing.T, g *vm.Guest, job guest.Job, reason sriov.Reason, message string) guest.Outcome {
	t.Helper()
	outcome := runJob(t, g, provisionerPrivileges, job)
	assert.Equal(t, sriov.Problem{Reason: reason, Message: message}, outcome.Problem)
	assert.Zero(t, outcome.Writes)
	return outcome
}

func testLessPrivilege(t *testing.T, g *vm.Guest) {
	job := guest.Job{Request: sriov.Request{Address: vm.NIC2.Address, Want: sriov.Want{NumVFs: 1, MTU: 9000}}}
	problemOf := func(command guest.Command) string { return runJob(t, g, command, job).Problem.Message }
	nobody, podNetwork := provisionerPrivileges, provisionerPrivileges
	nobody.Unprivileged, podNetwork.OwnNetwork = true, true

	g.Run("busybox", "chmod", "777", sriovRecords)
	assert.Contains(t, problemOf(nobody), "nic2/mtu: permission denied")
	g.Run("busybox", "rm", sriovRecords+"/"+vm.NIC2.Address)
	assert.Contains(t, problemOf(guest.Command{Container: true}), "nic2/mtu: operation not permitted")
	assert.Contains(t, problemOf(podNetwork), "not in the host's network namespace")
	assert.Equal(t, "0\n", g.Read(vm.NIC2.Path("sriov_numvfs")))
	g.Run("busybox", "rm", sriovRecords+"/"+vm.NIC2.Address)
}
