package reconcile

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

func TestAStatusIsWrittenOnlyWhenItDiffersAndAtMostOnceASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue := NewQueue(1)
		report := StatusReport[int]{Policy: &pb.ObjectRef{ResourceVersion: "1"}}
		writer := NewStatusWriter(queue, func(string) (StatusReport[int], bool) { return report, true })
		require.Nil(t, writer.Take("rule"))

		report.Wanted = 1
		require.Equal(t, "1", writer.Take("rule").GetStatus().GetStatusJson())
		writer.Done("rule", &pb.ApplyResponse{Outcome: pb.Outcome_OUTCOME_APPLIED, ResourceVersion: "2"})

		report.Wanted = 2
		writer.Touch("rule")
		time.Sleep(statusInterval - time.Millisecond)
		require.Zero(t, queue.Len())
		time.Sleep(2 * time.Millisecond)
		require.Equal(t, 1, queue.Len())

		require.Nil(t, writer.Take("rule"), "the cache does not show the last write yet")
		report.Policy.ResourceVersion, report.Live = "2", 1
		require.Equal(t, "2", writer.Take("rule").GetStatus().GetStatusJson())
	})
}

func TestAStatusIsWrittenAgainAfterARestoreTakesVersionsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		report := StatusReport[int]{Policy: &pb.ObjectRef{ResourceVersion: "1"}, Wanted: 1}
		writer := NewStatusWriter(NewQueue(1), func(string) (StatusReport[int], bool) { return report, true })
		require.NotNil(t, writer.Take("rule"))
		writer.Done("rule", &pb.ApplyResponse{Outcome: pb.Outcome_OUTCOME_APPLIED, ResourceVersion: "2"})
		time.Sleep(2 * statusInterval)
		report.Policy.ResourceVersion, report.Live = "2", 1
		require.Nil(t, writer.Take("rule"))

		report.Policy.ResourceVersion, report.Live = "1", 0
		require.Equal(t, "1", writer.Take("rule").GetStatus().GetStatusJson())
	})
}

func TestAClippedMessageIsStillText(t *testing.T) {
	clipped := ClipMessage("x" + strings.Repeat("é", maxMessage))
	require.True(t, utf8.ValidString(clipped))
	require.Len(t, clipped, maxMessage+2)
}
