package reconcile

import (
	"testing"

	"github.com/stretchr/testify/assert"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

func TestAWriteIsPendingUntilTheCacheShowsIt(t *testing.T) {
	const applied, stale, gone, failed = pb.Outcome_OUTCOME_APPLIED, pb.Outcome_OUTCOME_STALE, pb.Outcome_OUTCOME_GONE, pb.Outcome_OUTCOME_FAILED
	for name, test := range map[string]struct {
		// The cache has before when the write is sent, and then each of during while it is in flight.
		before  string
		during  []string
		outcome pb.Outcome
		version string
		// The write is pending until the cache has shown the last of after.
		after []string
	}{
		"a patch waits for its version":         {"1", nil, applied, "10", []string{"1", "9", "10"}},
		"or for the object's deletion":          {"1", nil, applied, "10", []string{""}},
		"unless the cache was quicker":          {"1", []string{"11"}, applied, "10", nil},
		"or the patch changed nothing":          {"1", nil, applied, "1", nil},
		"a create waits for the object":         {"", nil, applied, "10", []string{"", "10"}},
		"unless that has come and gone":         {"", []string{"10", ""}, applied, "10", nil},
		"a delete waits for any change":         {"1", nil, applied, "", []string{"1", "2"}},
		"and so does an object that was gone":   {"1", nil, gone, "1", []string{"1", ""}},
		"a stale write waits for what was read": {"1", nil, stale, "3", []string{"2", "3"}},
		"a failed one is tried again":           {"1", nil, failed, "1", nil},
		"even if the executor knows no version": {"", nil, failed, "", nil},
	} {
		t.Run(name, func(t *testing.T) {
			var e Expectation
			e.Observe(test.before)
			e.Sent()
			for _, version := range test.during {
				e.Observe(version)
			}
			assert.True(t, e.Pending())
			e.Answered(&pb.ApplyResponse{Outcome: test.outcome, ResourceVersion: test.version})
			for _, version := range test.after {
				assert.True(t, e.Pending(), "before version %q", version)
				e.Observe(version)
			}
			assert.False(t, e.Pending())
			assert.Equal(t, test.outcome == failed, e.Failure() != nil)
		})
	}
}
