package ownership

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/baseline"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
)

// version1 has the parts of a version 1 record that version 2 stores in another form. That version counted the devices
// of each model, and did not know their addresses.
type version1 struct {
	Baseline modelCounts `json:"baseline"`
	Rules    map[string]struct {
		Gate struct {
			Closed struct {
				Presence struct{ Listed, Responding modelCounts } `json:"presence"`
			} `json:"closed"`
		} `json:"gate"`
	} `json:"rules"`
}

type modelCounts map[string]int

// deadInReason finds a dead device in the reason for a closing, which is the only place where version 1 noted one.
var deadInReason = regexp.MustCompile(`([0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]) is not responding`)

// migrateVersion1 completes a record that was parsed from the given version 1 text.
func (r *Record) migrateVersion1(text string) (err error) {
	r.Version = RecordVersion
	var old version1
	if err := json.Unmarshal([]byte(text), &old); err != nil {
		return err
	}
	if r.Baseline, err = unplacedDevices(old.Baseline, old.Baseline); err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(r.Rules)) {
		r.Rules[id] = withNFDLabelsAdopted(r.Rules[id])
		gate := r.Rules[id].Gate
		if gate.LastMatch != nil {
			gate.LastMatch.Lost = true
		}
		if gate.Closed == nil {
			continue
		}
		presence := old.Rules[id].Gate.Closed.Presence
		if gate.Closed.Devices, err = unplacedDevices(presence.Listed, presence.Responding); err != nil {
			return err
		}
		if len(presence.Listed) > 0 { // Otherwise the hardware has been accepted since.
			r.rememberDead(gate.Closed.Reason)
		}
	}
	return nil
}

// withNFDLabelsAdopted takes node-feature-discovery's labels to have been adopted. Version 1 did not say which were, and
// the shipped example adopted those.
func withNFDLabelsAdopted(entry Entry) Entry {
	for i, key := range entry.Keys {
		if key.Field == pb.Field_FIELD_LABEL && isUnder(key.Name, nfdDomain) {
			entry.Adopted = append(entry.Adopted, i)
		}
	}
	return entry
}

func (r *Record) rememberDead(reason string) {
	for _, found := range deadInReason.FindAllStringSubmatch(reason, -1) {
		dead := fault.Remembered{Key: fault.Key{Code: fault.NotResponding, Address: found[1]}, Severity: fault.Fatal, Message: fault.NoAnswer}
		if !slices.Contains(r.Faults.Faults, dead) && len(r.Faults.Faults) < fault.MaxRemembered {
			r.Faults.Faults = append(r.Faults.Faults, dead)
		}
	}
}

// unplacedDevices turns counts into devices that have no address yet.
func unplacedDevices(listed, responding modelCounts) (baseline.Baseline, error) {
	var devices []baseline.Device
	for model, count := range listed {
		if count < 1 || count > baseline.MaxDevices-len(devices) {
			return baseline.Baseline{}, baseline.ErrOutOfRange
		}
		for n := range count {
			devices = append(devices, baseline.Device{Profile: baseline.Profile{Model: model, Unresponsive: n >= responding[model]}})
		}
	}
	return baseline.New(devices), nil
}
