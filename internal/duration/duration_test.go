package duration

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParse(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{
		"0": 0, "0d": 0, "1.5h": 90 * time.Minute, "-5s": -5 * time.Second, "250ms": 250 * time.Millisecond,
		"30d": 30 * day, "1.5d": 36 * time.Hour, "1d12h": 36 * time.Hour, "2d3h4m5s": 2*day + 3*time.Hour + 4*time.Minute + 5*time.Second,
		"99999.5d99999h99999m99999s": 99999*(day+time.Hour+time.Minute+time.Second) + day/2,
	} {
		got, err := Parse(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestWhatIsNotADurationIsRefused(t *testing.T) {
	for _, text := range []string{"", "30", "d", "30D", "30 d", "30days", "1w", "-1d", "1d-1h", "1d1d", "12h1d", "1d5", "1,5d", "100000d", "30d\n", "9999999h"} {
		_, err := Parse(text)
		assert.EqualError(t, err, strconv.Quote(text)+" is not a duration such as 90s, 10m, 12h or 30d")
	}
}
