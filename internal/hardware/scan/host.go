package scan

import (
	"time"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/feature"
	"github.com/nodemuster/nodemuster/internal/hardware/host"
	"github.com/nodemuster/nodemuster/internal/hardware/jobs"
	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

// forgetHost starts to read the host afresh, as after a reboot.
func (s *Scanner) forgetHost() {
	root := sysroot.Root{Path: s.sysroot, Live: s.live}
	s.hostFacts, s.featureFiles = host.NewReader(root), &feature.Files{Root: root}
}

// addHost fills in the host's facts and its feature files. No failure here makes the scan incomplete, which is about devices.
func (s *Scanner) addHost(inventory *nodemusterv1.Inventory, now time.Time) {
	var unreadable []*nodemusterv1.ReadError
	inventory.Host, unreadable = s.hostFacts.Read(now)
	errs := scanErrors{unreadable: inventory.GetUnreadable()}
	errs.add(unreadable...)
	inventory.Unreadable = errs.unreadable

	var (
		files   = s.featureFiles
		sources []*nodemusterv1.FeatureSource
		err     error
	)
	// The files are on a disk, which can hang. The runner does not start this job again until it has returned.
	job := &jobs.Job{Key: jobs.Key{Kind: "feature files"}, Do: func() { sources, err = files.Read(now) }}
	s.runner.Run([]*jobs.Job{job})
	switch {
	case !job.Done():
		inventory.FeatureFilesError = sysroot.Error(feature.Folder, errNoAnswer).Error()
	case err != nil:
		inventory.FeatureFilesError = sysroot.ValidUTF8(err.Error())
	default:
		inventory.FeatureFiles = sources
	}
}
