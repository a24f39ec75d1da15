package expr

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestVersions(t *testing.T) {
	for _, source := range []string{
		`compareVersions("5.15.0-91-generic", "5.4") == 1 && compareVersions("5.4", "5.15") == -1`,
		`compareVersions("v6.8.0-51+build.7", "6.8") == 0 && compareVersions("24.04", "24.4.0") == 0`,
		`["9", "6.1.0-rc1", "6.8.0-0a"].all(text, isVersion(text))`,
		`!["", "v", "1.2.3.4", "1.", "5.14.0-427.el9.x86_64", "6.8.0-01", "99999999999999999999"].exists(text, isVersion(text))`,
	} {
		program, err := Compile(source, NodeScope, Bool)
		require.NoError(t, err, source)
		holds, err := program.Bool(server(t, "aa"))
		require.NoError(t, err, source)
		require.True(t, holds, source)
	}
	_, err := CompareVersions("1", "rolling")
	require.EqualError(t, err, `"rolling" is not a version`)
}
