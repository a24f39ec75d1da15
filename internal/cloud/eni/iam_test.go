package eni_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/cloud/ec2fake"
	"github.com/nodemuster/nodemuster/internal/cloud/eni"
)

// grant is one action on one type of resource.
type grant struct{ action, resource string }

// readPolicy returns the conditions on each grant of the policy in the docs. It refuses any part of IAM's language that
// it does not evaluate.
func readPolicy(t *testing.T) map[grant]map[string]string {
	page, err := os.ReadFile("../../../docs/aws.md")
	require.NoError(t, err)
	_, text, found := strings.Cut(string(page), "```json\n{\n  \"Version\"")
	require.True(t, found, "the page has no IAM policy")
	var document struct {
		Version   string
		Statement []struct {
			Sid, Effect      string
			Action, Resource []string
			Condition        struct{ StringEquals map[string]string }
		}
	}
	decoder := json.NewDecoder(strings.NewReader(`{"Version"` + strings.ReplaceAll(text, "CLUSTER_ID", cluster)))
	decoder.DisallowUnknownFields()
	require.NoError(t, decoder.Decode(&document))
	grants := map[grant]map[string]string{}
	for _, statement := range document.Statement {
		require.Equal(t, "Allow", statement.Effect)
		for _, action := range statement.Action {
			for _, arn := range statement.Resource {
				g := grant{action, strings.TrimSuffix(strings.TrimPrefix(arn, "arn:aws:ec2:*:*:"), "/*")}
				require.NotContains(t, grants, g)
				grants[g] = statement.Condition.StringEquals
			}
		}
	}
	return grants
}

func TestTheIAMPolicyAllowsEveryCallAndNothingMore(t *testing.T) {
	grants := readPolicy(t)
	onFakeClock(t, ec2fake.Config{}, func(t *testing.T, r *rig) {
		r.mustConverge(r.request(1))
		r.leaveUnattached(r.request(2))
		time.Sleep(time.Hour)
		r.sweep(eni.SweepRequest{})

		used := map[grant]map[string]string{}
		for _, call := range r.Calls() {
			for _, need := range call.Needs {
				g := grant{need.Action, need.Resource}
				used[g] = grants[g]
				for key, value := range grants[g] {
					require.Equal(t, value, need.Context[key], "%v: %s", g, key)
				}
				if need.Resource == "network-interface" {
					require.NotEmpty(t, grants[g], "%v would apply to anyone's ENI", g)
				}
			}
		}
		require.Equal(t, grants, used)
	})
}
