// Package examples gives tests the policies that the project ships.
package examples

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"
	"sigs.k8s.io/yaml"
)

// Policies returns every policy in a folder of examples.
func Policies(tb testing.TB, folder string) (policies []*structpb.Struct) {
	tb.Helper()
	examples, err := filepath.Glob(filepath.Join(folder, "*.yaml"))
	require.NoError(tb, err)
	require.NotEmpty(tb, examples)
	for _, example := range examples {
		text, err := os.ReadFile(filepath.Clean(example))
		require.NoError(tb, err)
		for document := range strings.SplitSeq(string(text), "\n---") {
			fields := &structpb.Struct{}
			require.NoError(tb, yaml.Unmarshal([]byte(document), fields), example)
			if len(fields.GetFields()) > 0 {
				policies = append(policies, fields)
			}
		}
	}
	return policies
}
