package budget

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachClassAndRuleHasItsOwnSlots(t *testing.T) {
	var woken []string
	b := New(func(node string) { woken = append(woken, node) })
	closing, other := Key{Closing, "rule"}, Key{"other", "rule"}
	b.SetLimit(closing, Limit{Slots: 1})
	b.SetLimit(other, Limit{Slots: 1})
	assert.True(t, b.Reserve(closing, "a"))
	assert.True(t, b.Reserve(other, "b"))
	assert.True(t, b.Reserve(Key{Closing, "unlimited"}, "b"))
	assert.False(t, b.Reserve(closing, "b"))

	b.Update("a", Usage{Confirmed: []Key{closing}})
	assert.Empty(t, woken, "a confirmed slot is still in use")
	b.Update("a", Usage{})
	assert.Equal(t, []string{"b"}, woken)
	assert.True(t, b.Admitting(closing))
	assert.True(t, b.Reserve(closing, "b"))

	b.Release("b")
	b.SetLimit(closing, Limit{Slots: Unlimited})
	b.SetLimit(other, Limit{Slots: Unlimited})
	assert.Empty(t, b.accounts)
	assert.Empty(t, b.nodes)
}

func TestANodeThatTakesADeletedOnesNameDoesNotTakeItsSlot(t *testing.T) {
	b, key := New(func(string) {}), Key{Closing, "rule"}
	closed := Usage{Confirmed: []Key{key}}
	b.SetLimit(key, Limit{Slots: 3})
	b.Update("restored", closed)
	b.Release("restored")
	b.Update("restored", closed)
	require.Equal(t, 1, b.accounts[key].used())

	for range 2 {
		require.True(t, b.Reserve(key, "replaced"))
		b.Update("replaced", closed)
		b.Release("replaced")
	}
	require.False(t, b.Reserve(key, "replaced"))

	b.expire(time.Now().Add(window + time.Minute))
	require.Equal(t, 1, b.accounts[key].used())
}

func TestAReservationDoesNotOutlastALowerLimit(t *testing.T) {
	b, key := New(func(string) {}), Key{Closing, "rule"}
	b.SetLimit(key, Limit{Slots: 2})
	assert.True(t, b.Reserve(key, "a"))
	assert.True(t, b.Reserve(key, "b"))
	for _, limit := range []int{1, Unknown} {
		b.SetLimit(key, Limit{Slots: limit})
		assert.False(t, b.HasSlot(key, "a"))
	}
}

func TestAClosedNodeMayUseItsOwnSlotOnlyWithinTheLimit(t *testing.T) {
	var requeued []string
	b, key := New(func(node string) { requeued = append(requeued, node) }), Key{Closing, "ReadinessRule/g"}
	b.SetLimit(key, Limit{Slots: 1})
	b.Update("a", Usage{Confirmed: []Key{key}})
	b.Update("b", Usage{Confirmed: []Key{key}})
	require.False(t, b.Reserve(key, "a"))
	b.Update("a", Usage{Confirmed: []Key{key}, Waiting: []Key{key}})

	b.Update("b", Usage{})
	require.Equal(t, []string{"a"}, requeued)
	require.True(t, b.Reserve(key, "a"))
	require.False(t, b.Reserve(key, "b"))
}
