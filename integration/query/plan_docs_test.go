package query

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestThePlanPageShowsRealOutput(t *testing.T) {
	day, err := os.ReadFile(filepath.Join("testdata", "transcript.txt"))
	require.NoError(t, err)
	held, err := os.ReadFile(filepath.Join("testdata", "held.txt"))
	require.NoError(t, err)
	for _, shown := range blocks(t, "plan.md", "console") {
		assert.Contains(t, string(day)+string(held), shown)
	}
}
