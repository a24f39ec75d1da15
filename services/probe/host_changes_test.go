package probe_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/proto"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

func TestLogSaysWhichHostFactsAndFeatureFilesChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, before := startMachine(t), boot("first")
		before.Host = &nodemusterv1.Host{
			OsRelease: map[string]string{"ID": "ubuntu", "VERSION_ID": "22.04"},
			Kernel:    &nodemusterv1.Kernel{Modules: []string{"nouveau", "xfs"}, Config: map[string]string{"HZ": "250", "NO_HZ": "y"}},
			Memory:    &nodemusterv1.Memory{},
		}
		before.FeatureFiles = []*nodemusterv1.FeatureSource{
			{Name: "gfd", Labels: map[string]string{"a": "1", "b": "1", "c": "1"}}, {Name: "old"}, {Name: "still-broken", Error: "too large"},
		}
		m.becomes(before, nil)
		pass(10 * time.Second)

		after := proto.CloneOf(before)
		host := after.GetHost()
		host.OsRelease["VERSION_ID"], host.Kernel.Modules, host.Memory.Swap = "24.04", []string{"nvidia", "xfs"}, true
		host.Kernel.Config, host.Unknown = nil, []string{"kernel.config"}
		host.Disks = []*nodemusterv1.Disk{{Name: "sdb"}}
		after.FeatureFiles[0].Labels = map[string]string{"a": "1", "b": "2", "d": "1"}
		after.FeatureFiles[1] = &nodemusterv1.FeatureSource{Name: "new", Error: "malformed", Expired: true}
		logged := captureLog(t)
		m.becomes(after, nil)
		pass(time.Minute)

		lines := []string{
			`"a host fact changed" field=osRelease[VERSION_ID] from=22.04 to=24.04`,
			`field=kernel.modules added=nvidia removed=nouveau`,
			`field=memory.swap from=false to=true`,
			`field=unknown added=kernel.config`,
			`field=disks added=sdb`,
			`"a feature file changed" file=gfd keys="b, c, d"`,
			`"a feature file came" file=new labels=0`,
			`"a feature file has expired labels" file=new`,
			`WARN msg="a feature file has an error" file=new error=malformed`,
			`"a feature file went" file=old`,
		}
		for _, line := range lines {
			assert.Equal(t, 1, logged(line), line)
		}
		assert.Equal(t, len(lines), logged("\n"))
	})
}

func TestAFailedScanDoesNotSayThatTheFeatureFilesHaveGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := startMachine(t)
		m.becomes(nil, errors.New("sys has gone"))
		pass(10 * time.Second)
		inventory, _ := m.feed.Latest()
		assert.Equal(t, "the scan failed", inventory.GetFeatureFilesError())
	})
}
