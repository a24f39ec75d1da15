package budget

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEachClassAndRuleHasItsOwnSlots(t *testing.T) {
	var woken []string
	b := New(func(node string) { woken = append(woken, node) })
	closing, other := Key{Closing, "rule"}, Key{"other", "rule"}
	b.SetLimit(closing, 1, false)
	b.SetLimit(other, 1, false)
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
	b.SetLimit(closing, Unlimited, false)
	b.SetLimit(other, Unlimited, false)
	assert.Empty(t, b.accounts)
	assert.Empty(t, b.nodes)
}

func TestAReservationDoesNotOutlastALowerLimit(t *testing.T) {
	b, key := New(func(string) {}), Key{Closing, "rule"}
	b.SetLimit(key, 2, false)
	assert.True(t, b.Reserve(key, "a"))
	assert.True(t, b.Reserve(key, "b"))
	for _, limit := range []int{1, Unknown} {
		b.SetLimit(key, limit, false)
		assert.False(t, b.HasSlot(key, "a"))
	}
}
