package kernellog

import (
	"errors"
	"time"

	"github.com/nodemuster/nodemuster/internal/hardware/fault"
)

// firstRead says which lines were already old when the log was first read. Their GPU may have been reset since.
type firstRead struct {
	// oldBefore is the uptime before which a line was old.
	oldBefore time.Duration
	// firstNew is the sequence number that follows the old lines.
	firstNew uint64
}

// isOld is for lines that are read later. An old line comes again when the log is opened again, but a low sequence number
// alone does not show that, because a file that replaces another may count from zero.
func (s *firstRead) isOld(r record) bool { return r.sequence < s.firstNew && r.uptime < s.oldBefore }

// readFirst reads the log to its end, and sets f.start. If it fails half way, the next attempt starts afresh.
func (f *Follower) readFirst() error {
	uptime, err := f.source.uptime()
	if err != nil {
		return err
	}
	now := time.Now()
	start := &firstRead{oldBefore: uptime - fault.OldLine}
	// The clocks of two CPUs may differ a little. Every line after the first new one is new, so that one number divides them.
	old := true
	for more := true; more; {
		more, err = f.source.read(func(r record) {
			if old {
				start.firstNew = r.sequence
				if old = r.uptime < start.oldBefore; old {
					start.firstNew++
				}
			}
			f.add(r, old, now.Add(min(0, r.uptime-uptime)), now)
		})
		if errors.Is(err, errReplaced) {
			break // The next read finds that too, and opens the new file.
		}
		if err != nil {
			return err
		}
	}
	f.start = start
	return nil
}
