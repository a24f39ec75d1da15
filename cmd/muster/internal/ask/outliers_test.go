package ask

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

func TestADifferenceThatManyNodesHaveTakesOneRow(t *testing.T) {
	group := &pb.NodeGroup{}
	for i := range 13 {
		gpus := &pb.Difference{Property: &pb.Property{Name: "count"}, Value: fmt.Sprint(7 - i/11), PciAddresses: []string{"0000:01:00.0"}}
		group.Outliers = append(group.Outliers, &pb.Outlier{Name: fmt.Sprint("n", i), Differences: []*pb.Difference{gpus}})
	}
	assert.Equal(t, []string{"n0, n1, n2 and 8 more: 7 []", "n11: 6 [0000:01:00.0]", "n12: 6 [0000:01:00.0]"},
		output.Each(foldRepeated(differenceRows([]*pb.NodeGroup{group})), func(r differenceRow) string { return fmt.Sprint(r.nodes, ": ", r.GetValue(), " ", r.addresses) }))
}
