package kernellog

import (
	"bytes"
	"strconv"
	"time"
)

// record is one message of the kernel's log, which /dev/kmsg gives as "priority,sequence,microseconds,flags;text".
type record struct {
	// fromKernel is true for facility 0. The kernel gives another facility to whatever a process writes to /dev/kmsg.
	fromKernel bool
	sequence   uint64
	// uptime is how long after the boot the message was written.
	uptime time.Duration
	// text has \xNN in place of each backslash, newline and other byte that is not printable ASCII.
	text []byte
}

// parseRecord parses one line, without its newline. It returns false for anything that is not the first line of a
// record, such as the " KEY=value" lines that may follow one. The record's text shares the line's memory.
func parseRecord(line []byte) (record, bool) {
	header, text, found := bytes.Cut(line, []byte(";"))
	if !found {
		return record{}, false
	}
	var numbers [3]uint64
	for i := range numbers {
		var field []byte
		field, header, _ = bytes.Cut(header, []byte(","))
		number, err := strconv.ParseUint(string(field), 10, 63)
		if err != nil {
			return record{}, false
		}
		numbers[i] = number
	}
	// The low three bits of the priority are the level, and the rest are the facility.
	priority, sequence, microseconds := numbers[0], numbers[1], numbers[2]
	const longestUptime = 1 << 52 // in microseconds; over a century, and small enough for a Duration
	uptime := time.Duration(min(microseconds, longestUptime)) * time.Microsecond
	return record{fromKernel: priority>>3 == 0, sequence: sequence, uptime: uptime, text: text}, true
}
