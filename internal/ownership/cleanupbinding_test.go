package ownership_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/ownership"
)

// The text is what is stored on users' objects, so it must keep its meaning.
func TestBindingFormat(t *testing.T) {
	const stored = `{"v":1,"targetUID":"t","node":"gpu-7","nodeUID":"n","nodeCreated":"2026-01-05T09:00:00Z","hostname":"h","provider":"aws",` +
		`"machine":{"systemUUID":"s","providerID":"aws:///i","machineID":"m"},"stale":{"since":"2026-03-01T12:00:00.5Z","policyUID":"p","replacedBy":"r"}}`
	binding := ownership.Binding{
		TargetUID: "t", Node: "gpu-7", NodeUID: "n", NodeCreated: time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC), Hostname: "h", Provider: "aws",
		Machine: ownership.MachineID{SystemUUID: "s", ProviderID: "aws:///i", MachineID: "m"},
		Stale:   ownership.StaleMark{Since: time.Date(2026, 3, 1, 12, 0, 0, 5e8, time.UTC), PolicyUID: "p", ReplacedBy: "r"},
	}
	assert.JSONEq(t, stored, binding.Encode())
	parsed, err := ownership.ParseBinding(stored)
	require.NoError(t, err)
	assert.Equal(t, binding, *parsed)
}

func TestBindingFormatWithAClaimAndARecovery(t *testing.T) {
	const stored = `{"v":1,"targetUID":"t","node":"a","nodeUID":"n","claim":"c","recovery":{"holdEnded":"2026-03-01T12:00:00Z","lastReturn":"2026-03-01T13:00:00Z"}}`
	ended := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	binding := ownership.Binding{TargetUID: "t", Node: "a", NodeUID: "n", Claim: "c", Recovery: &ownership.Recovery{HoldEnded: ended, LastReturn: ended.Add(time.Hour)}}
	assert.JSONEq(t, stored, binding.Encode())
	parsed, err := ownership.ParseBinding(stored)
	require.NoError(t, err)
	assert.Equal(t, binding, *parsed)
}

func TestUnusableBindings(t *testing.T) {
	for name, test := range map[string]struct{ text, want string }{
		"empty":                   {``, "damaged"},
		"cut short":               {`{"v":1,"targetUID":"t","no`, "damaged"},
		"null":                    {`null`, "damaged"},
		"no version":              {`{"targetUID":"t","node":"a","nodeUID":"n"}`, "damaged"},
		"no node":                 {`{"v":1,"targetUID":"t","nodeUID":"n"}`, "damaged"},
		"a time that is none":     {`{"v":1,"targetUID":"t","node":"a","nodeUID":"n","stale":{"since":"soon"}}`, "damaged"},
		"newer":                   {`{"v":2,"targetUID":"t","node":"a","nodeUID":"n"}`, "newer release"},
		"newer, with other types": {`{"stale":{"since":17},"v":2}`, "newer release"},
	} {
		t.Run(name, func(t *testing.T) {
			binding, err := ownership.ParseBinding(test.text)
			require.ErrorContains(t, err, test.want)
			assert.Nil(t, binding)
		})
	}
}
