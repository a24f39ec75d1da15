package scan

import (
	"os"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"
)

// readBoot returns the running kernel's boot id and start time, where they can
// be read. Every container's /proc gives the host's.
func readBoot() (id string, started *timestamppb.Timestamp) {
	bootID, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	stat, _ := os.ReadFile("/proc/stat")
	for line := range strings.Lines(string(stat)) {
		if value, ok := strings.CutPrefix(line, "btime "); ok {
			if seconds, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64); err == nil {
				started = &timestamppb.Timestamp{Seconds: seconds}
			}
		}
	}
	return validUTF8(strings.TrimSpace(string(bootID))), started
}
