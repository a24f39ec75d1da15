package kernellog

import (
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyWholeRecordsCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t).startWith("4,1,0,-;NVRM: Xid (PCI:0000:01:00): 79")
		assert.Empty(t, r.faults())
		r.write("0, not 79\n SUBSYSTEM=pci\n " + line(2, 0, xid(2, 79, "a continuation")))
		r.write("4,3,0,-;" + strings.Repeat("a", 100_000))
		r.write(line(4, 0, xid(3, 79, "the end of a line that is too long")))
		r.write(line(5, 0, xid(4, 79, "whole")))
		assert.Equal(t, []string{"Fatal Xid 79@0000:04:00.0 #5", "Notice Xid 790@0000:01:00.0 #1"}, r.faults())
	})
}

func TestFileIsReadAgainWhenItIsReplaced(t *testing.T) {
	old, recent := line(1, 0, xid(1, 79, "old")), line(2, time.Hour, xid(2, 79, "recent"))
	next := line(3, time.Hour, xid(3, 79, "next"))
	for name, replace := range map[string]func(path string) error{
		"by a shorter one": func(path string) error { return os.WriteFile(path, []byte(next), 0o600) },
		"by a longer one":  func(path string) error { return os.WriteFile(path, []byte(next+next+next+next), 0o600) },
		"by a copy and more": func(path string) error {
			appendTo(t, path+".new", old+recent+next)
			return os.Rename(path+".new", path)
		},
		"after a last line": func(path string) error {
			appendTo(t, path, next)
			appendTo(t, path+".new", "")
			return os.Rename(path+".new", path)
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t).startWith(old + recent)
			require.NoError(t, replace(r.options.Path))
			r.write("")
			assert.Equal(t, []string{"Fatal Xid 79@0000:02:00.0 #2", "Fatal Xid 79@0000:03:00.0 #3", "Notice Xid 79@0000:01:00.0 #1 fatalIfNew"}, r.faults(), name)
			assert.EqualValues(t, 2, r.latest().Status.GetFirstNewSequence(), name)
			assert.Empty(t, r.latest().Status.GetError(), name)
		})
	}
}

func TestLogThatCannotBeReadIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t).start()
		assert.Contains(t, r.latest().Status.GetError(), "no such file")
		pass(time.Minute)
		assert.Equal(t, 1, r.count())

		appendTo(t, r.options.Path, line(1, 0, xid(1, 79, "old"))+line(2, time.Hour, xid(2, 79, "recent")))
		pass(recheckInterval)
		faults := []string{"Fatal Xid 79@0000:02:00.0 #2", "Notice Xid 79@0000:01:00.0 #1 fatalIfNew"}
		assert.Equal(t, faults, r.faults())
		assert.Empty(t, r.latest().Status.GetError())
		assert.EqualValues(t, 2, r.latest().Status.GetFirstNewSequence())

		require.NoError(t, os.Remove(r.options.Path))
		require.NoError(t, os.Mkdir(r.options.Path, 0o700))
		pass(recheckInterval + quietPeriod)
		assert.Contains(t, r.latest().Status.GetError(), "neither the kernel's log device nor a regular file")
		assert.Equal(t, faults, r.faults())
	})
}

func TestErrorFitsInAnInventory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.options.Path += strings.Repeat("/é\xff", 300)
		message := r.start().latest().Status.GetError()
		assert.LessOrEqual(t, len(message), 512)
		assert.Equal(t, strings.ToValidUTF8(message, ""), message)
		assert.Contains(t, message, "no such file")
	})
}
