package scan

import (
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/types/known/timestamppb"
)

const (
	maxBootID = 64
	// maxStat is more than the proc/stat of a machine with thousands of processors.
	maxStat = 4 << 20
)

// readBoot returns the kernel's boot id and start time, where they can be read.
func readBoot(proc folder) (id string, started *timestamppb.Timestamp) {
	if id = proc.text("sys/kernel/random/boot_id"); len(id) > maxBootID {
		id = ""
	}
	file, err := os.OpenFile(proc.path+"/stat", os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return id, nil
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return id, nil
	}
	stat, _ := io.ReadAll(io.LimitReader(file, maxStat))
	seconds, err := strconv.ParseInt(valueAfter(string(stat), "btime "), 10, 64)
	if started = (&timestamppb.Timestamp{Seconds: seconds}); err != nil || !started.IsValid() {
		return id, nil
	}
	return id, started
}

// procFolder returns the proc that goes with the sysroot. For a running kernel that is the probe's own, because every
// container's shows the host's boot and drivers.
func (s *Scanner) procFolder(errs *scanErrors) folder {
	if s.live {
		return folder{path: "/proc", subject: "proc", errs: errs}
	}
	return folder{path: s.sysroot + "/proc", subject: "proc", errs: errs}
}

// checkBoot reads the boot of a copy. A new boot id stands for a reboot, which no history survives.
func (s *Scanner) checkBoot() {
	id, started := readBoot(s.procFolder(&scanErrors{}))
	if id != "" && s.bootID != "" && id != s.bootID {
		s.history = newHistory()
		s.forgetHost()
	}
	s.bootID, s.bootTime = id, started
}
