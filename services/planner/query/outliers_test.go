package query

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

func TestOutliersComparesOnlyTheChosenNodesWhoseHardwareIsKnown(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.add(newNode("silent", "pool", "p"), server(1, true))
		time.Sleep(5 * time.Minute)
		r.add(newNode("new", "pool", "p"), nil)
		for name, gpus := range map[string]int{"a": 8, "b": 8, "odd": 7, "filtered": 0} {
			r.add(newNode(name, "pool", "p"), server(gpus, true))
		}
		r.add(newNode("skipped", "pool", "p", "skip", ""), server(2, true))
		r.add(newNode("unlabelled"), server(3, true))
		r.start()

		found, err := r.FindOutliers(t.Context(), &pb.FindOutliersRequest{LabelSelector: "!skip", Where: `node.name != "filtered"`, By: "pool"})
		require.NoError(t, err)
		assert.EqualExportedValues(t, &pb.FindOutliersResponse{
			Groups: []*pb.NodeGroup{{
				Basis: pb.NodeGroup_BASIS_LABEL, Name: "p", Nodes: []string{"a", "b", "odd"},
				Outliers: []*pb.Outlier{{Name: "odd", Differences: []*pb.Difference{{
					Property: &pb.Property{Name: "count", Subject: "10de:2330", SubjectName: "GPU 10de:2330"},
					Value:    "7", Usual: []string{"8"}, PciAddresses: []string{"0000:07:00.0"},
				}}}},
			}},
			LeftOut: &pb.LeftOut{NotSelected: 1, NotMatching: 1, Unlabelled: 1, Unknown: 2},
		}, found)
	})
}
