package health

import (
	"fmt"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

const bootIDFile = "proc/sys/kernel/random/boot_id"

// server is a GPU server with a real probe, which follows the server's kernel log.
type server struct {
	*sysfstest.Tree

	f     *fixture
	name  string
	log   *testenv.KernelLog
	probe *testenv.Service
	// notices counts the calls of sync.
	notices int
}

// startServer registers a server that has been up for a minute. The flags are added to its probe's.
func (f *fixture) startServer(name string, flags ...string) *server {
	s := &server{Tree: testenv.WriteMachine(f.t, sysfstest.GPUServer()), f: f, name: name, log: testenv.NewKernelLog(f.t)}
	require.NoError(f.t, s.SetFile(bootIDFile, machine(name).Status.NodeInfo.BootID))
	s.setUptime(60)
	f.CreateNodes(machine(name), name)
	// A synthetic tree raises no kernel events, so only polling sees it change.
	usual := []string{"--planner=" + f.planner.Address, "--sysroot=" + s.Root, "--scan-interval=250ms", "--kernel-log=" + s.log.Path}
	s.probe = f.StartProbe(name, append(usual, flags...)...)
	return s
}

func (s *server) setUptime(seconds int) {
	require.NoError(s.f.t, s.SetFile("proc/uptime", fmt.Sprintf("%d.00 0.00\n", seconds)))
}

func (s *server) loseGPU() { s.log.Xid(gpu, 79, "GPU has fallen off the bus.") }

// sync returns once the planner has a report that was made after the call. It logs an application's Xid, on another GPU
// each time, and waits for that.
func (s *server) sync() {
	s.f.t.Helper()
	address := sysfstest.GPUAddress(s.notices)
	s.notices++
	s.log.Xid(address, 13, "pid=4242, name=python3, Graphics Exception")
	s.f.awaitExplain(s.name, `fault \(Notice\): `+address+` has Xid 13`)
}

// restartServices restarts the probe and the planner together, so that only the Node remembers anything.
func (s *server) restartServices() {
	s.f.t.Helper()
	s.probe.Kill()
	s.f.restartPlanner()
	require.NoError(s.f.t, s.probe.Restart(s.f.t.Context()))
	s.sync()
}

func (s *server) reboot() {
	s.probe.Kill()
	s.log.Reboot()
	s.setUptime(60)
	require.NoError(s.f.t, s.SetFile(bootIDFile, "second"))
	s.f.PatchNodes(`{"status": {"nodeInfo": {"bootID": "second"}}}`, s.name)
	require.NoError(s.f.t, s.probe.Restart(s.f.t.Context()))
}
