package model

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// absent is the value of a key that a node does not have.
const absent = "<absent>"

// state is one version of a Node, as the oracle reads it.
type state struct {
	uid, kernel, machineID string
	created                time.Time
	boot                   int
	ready                  bool
	values                 map[string]string
	record                 record
	damaged                bool
	// override is for the gate named x.
	override override
}

type override struct {
	State string
	Until time.Time
}

// record is the oracle's own reading of the ownership record.
type record struct {
	Node, Accepted string
	Machine        struct{ MachineID string }
	// Devices is the baseline. At has the addresses of the devices that are alike, separated by spaces.
	Devices []struct{ Model, At string }
	Rules   map[string]entry
}

type entry struct {
	Keys      []string
	Wrote     map[string]string
	Devices   []string
	Gate      gateEntry
	Condition string
	Deleted   bool
}

type gateEntry struct {
	UID, Boot string
	Passed    bool
	Reboot    *struct{}
	// Overridden is the closure that an override has lifted.
	Overridden *struct{}
	Closed     *struct {
		WasOpen bool `json:"tripped"`
		Slot    bool
	}
}

func stateOf(o *object) *state {
	if o.state != nil {
		return o.state
	}
	object := decode[corev1.Node](o.json)
	s := &state{
		uid: string(object.UID), created: object.CreationTimestamp.Time, boot: must(strconv.Atoi(object.Status.NodeInfo.BootID)),
		kernel: object.Status.NodeInfo.KernelVersion, machineID: object.Status.NodeInfo.MachineID, values: map[string]string{},
	}
	for _, condition := range object.Status.Conditions {
		if condition.Type == readyCondition {
			s.ready = condition.Status == corev1.ConditionTrue
		} else {
			s.values["condition:"+string(condition.Type)] = string(condition.Status)
		}
	}
	for key, value := range object.Labels {
		s.values["label:"+key] = value
	}
	for key, value := range object.Annotations {
		s.values["annotation:"+key] = value
	}
	for name, count := range object.Status.Capacity {
		s.values["resource:"+string(name)] = count.String()
	}
	for _, taint := range object.Spec.Taints {
		s.values["taint:"+taint.Key+":"+string(taint.Effect)] = taint.Value
	}
	if text, found := object.Annotations[ownership.RecordAnnotation]; found {
		s.damaged = json.Unmarshal([]byte(text), &s.record) != nil
	}
	if s.has(overrideKey) {
		s.override = *decode[override]([]byte(s.value(overrideKey)))
	}
	o.state = s
	return s
}

func (s *state) value(key string) string {
	if value, found := s.values[key]; found {
		return value
	}
	return absent
}

func (s *state) has(key string) bool { return s.value(key) != absent }

// isClosed reports whether the node has the taint of any gate.
func (s *state) isClosed() bool {
	return s.has(firstTaint) || s.has(secondTaint) || s.has(evictingTaint)
}

func (s *state) lists(id, key string) bool {
	return slices.Contains(s.record.Rules[id].Keys, key) || key == "condition:"+s.record.Rules[id].Condition
}

// owns leaves out an overridable key that a person has given a value of their own.
func (s *state) owns(id, key string) bool {
	wrote, overridable := s.record.Rules[id].Wrote[key]
	return s.lists(id, key) && (!overridable || !s.has(key) || wrote == fmt.Sprintf("%.6x", sha256.Sum256([]byte(s.value(key)))))
}

func (s *state) isOurs(key string) bool {
	for id := range s.record.Rules {
		if s.owns(id, key) {
			return true
		}
	}
	return false
}

// baseline is the most devices of a model that the record vouches for. It belongs to the machine, so it holds on a restored Node too.
func (s *state) baseline(model string) (count int) {
	for _, alike := range s.record.Devices {
		if alike.Model == model && s.record.Accepted == s.values[acceptedKey] && s.record.Machine.MachineID == s.machineID {
			count += len(strings.Fields(alike.At))
		}
	}
	return count
}

// gate is where the record says that this very rule stands, in the node's present boot.
func (s *state) gate(r rule) gateEntry {
	g := s.record.Rules[r.id()].Gate
	switch {
	case s.damaged: // Nothing says that the node has not passed, so it counts as in use.
		return gateEntry{Passed: true}
	case g.UID != r.uid || s.record.Node != s.uid:
		return gateEntry{}
	case r.mode != string(v1alpha1.PerBoot):
		g.Reboot = nil
	case g.Boot != "" && g.Boot != strconv.Itoa(s.boot):
		g.Passed, g.Reboot = false, &struct{}{}
	}
	return g
}
