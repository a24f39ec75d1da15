//go:build reallogs

package kernellog

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/hardware/fault"
)

var (
	logName = regexp.MustCompile(`dmesg|kmsg|syslog|\.log$`)
	// dmesgPrefix is what dmesg, with or without --ctime or --decode, and pstore put before a line's text.
	dmesgPrefix = regexp.MustCompile(`^(?:(?:<\d+>)?\[[^\]]*\d\] ?|kern *:\w+ *: \S+ )`)
	// These say what a line should give, and are far looser than the parser.
	looseXid   = regexp.MustCompile(`(S?Xid) \(\D*?([0-9a-f]{4}:\w\w:\w\w)[^)]*\): (\d+)`)
	looseOther = regexp.MustCompile(`fallen off the bus|NEURON_HW_ERR|mlx5_core.*(?:health compromised|unrecoverable hardware|leak of a command)`)
)

// TestRealLogs reads every kernel log under $NODEMUSTER_KERNEL_LOGS, which may hold whole checkouts of other projects.
func TestRealLogs(t *testing.T) {
	folder := os.Getenv("NODEMUSTER_KERNEL_LOGS")
	require.NotEmpty(t, folder, "set NODEMUSTER_KERNEL_LOGS")
	total := 0
	require.NoError(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || !logName.MatchString(entry.Name()) || filepath.Ext(path) == ".go" {
			return err
		}
		content, err := os.ReadFile(path)
		if lines, faults := checkLog(t, string(content)); lines > 0 {
			t.Logf("%s: %d lines, %d of them faults", path, lines, faults)
			total += faults
		}
		return err
	}))
	require.NotZero(t, total, "no log there has a fault")
}

func checkLog(t *testing.T, content string) (lines, faults int) {
	var p parser
	for text := range strings.SplitSeq(content, "\n") {
		r, ok := parseRecord([]byte(text))
		if prefix := dmesgPrefix.FindString(text); prefix != "" {
			r, ok = record{fromKernel: true, sequence: uint64(lines), text: []byte(text[len(prefix):])}, true
		}
		if !ok || !r.fromKernel {
			continue
		}
		lines++
		found := p.parse(r)
		if found != nil {
			faults++
		}
		if want := looseXid.FindStringSubmatch(text); want != nil {
			got := fmt.Sprint(fault.KeyOf(found).Name(), " ", found.GetPciAddress())
			assert.Equal(t, fmt.Sprintf("%s %s %s.0", want[1], want[3], want[2]), got, text)
		} else {
			assert.Equal(t, looseOther.MatchString(text), found != nil, text)
		}
	}
	return lines, faults
}
