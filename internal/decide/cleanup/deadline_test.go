package cleanup_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/decide/cleanup"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

const (
	cloudWait = 30 * time.Minute
	day       = 24 * time.Hour
)

// Every switch, mode, provider and whereabouts of the node, a second either side of every deadline.
func TestTheWholeTable(t *testing.T) {
	const auto, immediate, disabled = v1alpha1.CleanupAuto, v1alpha1.CleanupImmediate, v1alpha1.CleanupDisabled
	modes := map[string]map[v1alpha1.CleanupMode]v1alpha1.CleanupMode{
		"":        {"": auto, auto: auto, immediate: immediate, disabled: disabled},
		" AuTo\n": {"": auto, auto: auto, immediate: immediate, disabled: disabled},
		" TRUE ":  {"": immediate, auto: auto, immediate: immediate, disabled: disabled},
		"False":   {"": disabled, auto: disabled, immediate: disabled, disabled: disabled},
		"yes":     {"": disabled, auto: disabled, immediate: disabled, disabled: disabled},
	}
	graces := map[string]time.Duration{"aws": cloudWait, "oci": cloudWait, "gce": day, "": day}

	for value, inForce := range modes {
		for own, mode := range inForce {
			defaultMode, _ := cleanup.ParseMode(value)
			p, err := cleanup.Compile(source(t, byName+fmt.Sprintf("mode: %q", own)), defaultMode)
			require.NoError(t, err)
			require.Equal(t, mode, p.Mode, "switch %q, mode %q", value, own)
			for provider, grace := range graces {
				for _, deadline := range []time.Duration{0, cloudWait, day} {
					for _, elapsed := range []time.Duration{deadline - time.Second, deadline, deadline + time.Second} {
						checkRow(t, p, provider, grace, elapsed)
					}
				}
			}
		}
	}
}

func checkRow(t *testing.T, p *cleanup.Policy, provider string, grace, elapsed time.Duration) {
	t.Helper()
	now := left.Add(elapsed)
	from := func(b *ownership.Binding) { b.Provider = provider }
	live := func(uid, machine string) []cleanup.Node {
		n := node(uid, machine)
		n.Provider = provider
		return []cleanup.Node{n}
	}
	if p.Mode == v1alpha1.CleanupImmediate {
		grace = 0
	}
	var atDeadline cleanup.Step
	if elapsed >= grace || p.Mode == v1alpha1.CleanupImmediate {
		atDeadline = cleanup.Delete
	}
	markedNow := func(b *ownership.Binding) { b.Stale = ownership.StaleMark{Since: now, PolicyUID: "p-uid"} }

	for name, row := range map[string]struct {
		record *ownership.Binding
		nodes  []cleanup.Node
		want   cleanup.Decision
	}{
		"present and new": {nil, live("first", "m1"), cleanup.Decision{State: cleanup.Bound, Step: cleanup.Bind, Binding: bound(from)}},
		"present":         {bound(from), live("first", "m1"), cleanup.Decision{State: cleanup.Bound, Binding: bound(from)}},
		"never seen":      {nil, nil, cleanup.Decision{State: cleanup.Unbound}},
		"just gone": {bound(from), nil, cleanup.Decision{
			State: cleanup.Stale, Step: cleanup.Mark, Binding: bound(from, markedNow), Label: true, Deadline: now.Add(grace), Missing: true, Removed: true,
		}},
		"gone": {bound(from, marked), nil, cleanup.Decision{
			State: cleanup.Stale, Step: atDeadline, Binding: bound(from, marked), Label: true, Deadline: left.Add(grace), Missing: true, Removed: true,
		}},
		"returned": {bound(from, marked), live("second", "m1"), cleanup.Decision{
			State: cleanup.Bound, Step: cleanup.Clear, Binding: bound(from, on("second", "m1")), ReturnedFrom: bound(from, marked),
		}},
		"replaced": {bound(from, marked), live("second", "m2"), cleanup.Decision{
			State: cleanup.Bound, Step: cleanup.Clear, Binding: bound(from, on("second", "m2")), ReturnedFrom: bound(from, marked), Replaced: true,
		}},
	} {
		if p.Mode == v1alpha1.CleanupDisabled {
			row.want.Step, row.want.Deadline = "", time.Time{}
		}
		// A neighbour in a cloud must not shorten anybody's wait.
		nodes := cleanup.NewNodes(append(row.nodes, cleanup.Node{Name: "neighbour", Provider: "aws"})...)
		got := p.Decide(p.Observe(backend(row.record)), nil, nodes, now)
		assert.Equal(t, row.want, got, "%s: mode %s, provider %q, after %s", name, p.Mode, provider, elapsed)
	}
}

func TestConfiguredGrace(t *testing.T) {
	for name, test := range map[string]struct {
		spec, provider string
		want           time.Duration
	}{
		"gracePeriod is for bare metal":      {"gracePeriod: 2h", "", 2 * time.Hour},
		"a cloud never gets less, unasked":   {"gracePeriod: 2h", "aws", 2 * time.Hour},
		"nor less than its own default":      {"gracePeriod: 1m", "aws", cloudWait},
		"cloudGracePeriod is for a cloud":    {"cloudGracePeriod: 5m", "oci", 5 * time.Minute},
		"zero is not absent":                 {"gracePeriod: 0s", "", 0},
		"a listed provider is a cloud":       {"cloudProviders: [GCE]", "gce", cloudWait},
		"a list replaces the default":        {"cloudProviders: [gce]", "aws", day},
		"an empty list means that none is":   {"cloudProviders: []", "aws", day},
		"Immediate ignores any grace period": {"mode: Immediate\ngracePeriod: 2h", "", 0},
	} {
		t.Run(name, func(t *testing.T) {
			p := compile(t, byName+test.spec)
			target := p.Observe(backend(bound(marked, func(b *ownership.Binding) { b.Provider = test.provider })))
			assert.Equal(t, left.Add(test.want), p.Decide(target, nil, cleanup.NewNodes(), left).Deadline)
		})
	}
}
