//go:build lab

package guest

import (
	"os/exec"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"
)

// ContainerRoot is the root folder of a Command in a container. It holds only what a test puts there.
const ContainerRoot = "/container"

func startInContainer(command *exec.Cmd, capabilities []uintptr) error {
	command.SysProcAttr.Chroot, command.Dir = ContainerRoot, "/"
	command.SysProcAttr.Cloneflags |= unix.CLONE_NEWPID
	started := make(chan error)
	go func() {
		// Root's new program gets the bounding set of the thread that starts it. This thread ends with the goroutine.
		runtime.LockOSThread()
		for capability := range uintptr(unix.CAP_LAST_CAP + 1) {
			if slices.Contains(capabilities, capability) {
				continue
			}
			if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil {
				started <- err
				return
			}
		}
		if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			started <- err
			return
		}
		started <- command.Start()
	}()
	return <-started
}
