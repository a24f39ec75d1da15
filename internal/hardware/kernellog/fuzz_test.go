package kernellog

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzParse(f *testing.F) {
	for text := range samples {
		f.Add(line(1, 0, text))
	}
	f.Add(line(1, 0, lostFirst) + line(2, 0, lostThird))
	f.Fuzz(func(t *testing.T, log string) {
		var p parser
		for text := range strings.SplitSeq(log, "\n") {
			r, ok := parseRecord([]byte(text))
			if !ok {
				continue
			}
			require.GreaterOrEqual(t, r.uptime.Nanoseconds(), int64(0))
			found := p.parse(r)
			if found == nil {
				continue
			}
			require.Regexp(t, `^0*[0-7],`, text)
			require.Regexp(t, `^([0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7])?$`, found.GetPciAddress())
			require.Regexp(t, `^[ -~]{0,120}$`, found.GetMessage())
			require.Contains(t, []string{"Fatal", "Notice"}, found.GetSeverity())
			require.GreaterOrEqual(t, found.GetNumber(), int32(0))
		}
	})
}

// escape writes text as /dev/kmsg does.
func escape(text string) string {
	var escaped strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || b == '\\' {
			fmt.Fprintf(&escaped, `\x%02x`, b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return escaped.String()
}

// FuzzWorkloadName checks that a line means the same whatever name a workload has given itself.
func FuzzWorkloadName(f *testing.F) {
	for _, name := range []string{
		"Fatal", "Nonfatal", "a, Nonfatal ", ", , Nonfatal, ", "a, Fatal XC0", "\n\n\n\n\n, Nonfatal", `\x, Nonfatal`, " to 0x0 (None)", "",
		"fallen off the bus", "\nNVRM: Xid (PCI", "): 79, ", "NVRM: Xid (1b:00): 79, ", "NVRM: fallen off", "SXid (1b:00): 1", "NEURON_HW_ERR=DMA_ERROR",
	} {
		f.Add(name, "x")
	}
	f.Add("mlx5_core 1b:00", "health compromised")
	f.Add("2026-03-01 10:0", "NEURON_HW_ERR=DMA_ERROR")
	for text := range samples {
		f.Add(text, text)
		f.Add("a", "\n"+text)
	}
	templates := []string{
		xid(1, 13, "pid=5, name=NAME, Graphics Exception"),
		xid(1, 119, "pid=5, name=NAME, Timeout after 6s"),
		xid(1, 145, "pid=5, name=NAME, RLW_REMAP Nonfatal"+nvlinkTail),
		xid(1, 145, "pid=5, name=NAME, RLW_REMAP Fatal"+nvlinkTail),
		xid(1, 149, "pid=5, name=NAME, says neither"),
		xid(1, 154, "pid=5, name=NAME, "+recovery+"0x0 (None) to 0x1 (GPU Reset Required)"),
		xid(1, 154, "pid=5, name=NAME, "+recovery+"0x1 (GPU Reset Required) to 0x0 (None)"),
		xid(1, 154, "pid=5, name=NAME, "),
		"NAME[5]: segfault at 0 ip 0000000000401000 sp 00007ffc00000000 error 4 in FILE[401000+1000]",
		"traps: NAME[5] general protection fault ip:401000 sp:7ffc00000000 error:0 in FILE[401000+1000]",
		"NAME invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0, oom_score_adj=0",
		"NAME (5): drop_caches: 3",
		"NAME: renamed from eth0",
		"NAME: FILE",
		"mlx5_core 0000:5e:00.1 NAME: Link up",
		`audit: type=1400 audit(1.0:2): comm="NAME" name="FILE"`,
	}
	f.Fuzz(func(t *testing.T, name, fileName string) {
		chosen := strings.NewReplacer("NAME", escape(name[:min(len(name), maxName)]), "FILE", escape(fileName))
		for _, template := range templates {
			text := chosen.Replace(template)
			require.Equal(t, brief(parseTexts(template)), brief(parseTexts(lostFirst, text)), text)
		}
	})
}
