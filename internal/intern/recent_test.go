package intern

import (
	"errors"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRecentGivesEachTextItsOwnValue(t *testing.T) {
	var numbers Recent[*int]
	parse := func(text string) *int {
		number, err := numbers.Share(text, func() (*int, error) { n, err := strconv.Atoi(text); return &n, err })
		require.NoError(t, err)
		return number
	}
	for n := range 3 * len(numbers.slots) {
		first := parse(strconv.Itoa(n))
		require.Equal(t, n, *first)
		require.Same(t, first, parse(strconv.Itoa(n)))
	}
	_, err := numbers.Share("-1", func() (*int, error) { return nil, errors.ErrUnsupported })
	require.ErrorIs(t, err, errors.ErrUnsupported)
	assert.Equal(t, -1, *parse("-1"))
}
