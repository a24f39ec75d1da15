package snapshot

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// texts has identifiers, and strings that JSON or YAML must quote, escape or wrap.
var texts = rapid.SampledFrom([]string{
	"", "0", "1", "02:00:00:00:00:01", "0a:00:00:00:00:01", "10.0.0.7/24", "fe80::/64", "::", "GPU-1f", "true", "~", "#", "<&>", "mac", ":",
	`"mac": "`, `\`, "a\n", "a\n\n", "two\nlines", "né\u2028\x7f\x1b", strings.Repeat("long ", 30), strings.Repeat("x", 200),
})

var devices = rapid.Custom(func(t *rapid.T) *pb.Device {
	device := &pb.Device{PciAddress: "0000:1b:00.0", Driver: texts.Draw(t, "driver"), Link: &pb.PcieLink{MaxSpeedGts: new(2.5)}}
	switch rapid.IntRange(0, 2).Draw(t, "kind") {
	case 0:
		device.Kind = &pb.Device_Gpu{Gpu: &pb.Gpu{Uuid: texts.Draw(t, "uuid")}}
	case 1:
		device.Kind = &pb.Device_Nic{Nic: &pb.Nic{RdmaDevices: []string{"mlx5_0"}, Interfaces: rapid.SliceOfN(rapid.Custom(func(t *rapid.T) *pb.Interface {
			return &pb.Interface{Name: "mac", Mac: texts.Draw(t, "mac"), Addresses: rapid.SliceOfN(texts, 0, 6).Draw(t, "addresses")}
		}), 0, 3).Draw(t, "interfaces")}}
	}
	return device
})

var listings = rapid.Custom(func(t *rapid.T) *pb.ListNodesResponse {
	return &pb.ListNodesResponse{
		Time: timestamppb.New(time.Unix(1, 0)), LeftOut: &pb.LeftOut{FirstFailure: texts.Draw(t, "failure")},
		Nodes: rapid.SliceOfN(rapid.Custom(func(t *rapid.T) *pb.NodeState {
			node := &pb.NodeState{Name: texts.Draw(t, "name"), UnreadableDevices: rapid.SliceOfN(texts, 0, 1).Draw(t, "unreadable")}
			if rapid.Bool().Draw(t, "reported") {
				node.Inventory = &pb.Inventory{Devices: rapid.SliceOfN(devices, 0, 3).Draw(t, "devices")}
			}
			if node.Inventory != nil && rapid.Bool().Draw(t, "host facts") {
				node.Inventory.Host = &pb.Host{Dmi: map[string]string{"devices": texts.Draw(t, "dmi")}}
				node.Inventory.FeatureFiles = []*pb.FeatureSource{{Name: "a"}, {Name: texts.Draw(t, "file")}}
			}
			return node
		}), 0, 5).Draw(t, "nodes"),
	}
})

func inPages(listing *pb.ListNodesResponse) Source {
	return func(visit func([]*pb.NodeState)) (*pb.ListNodesResponse, error) {
		rest := proto.CloneOf(listing)
		for page := range slices.Chunk(rest.GetNodes(), 2) {
			visit(page)
		}
		rest.Nodes = nil
		return rest, nil
	}
}

func TestWriteGivesTheSameTextAsPrintingTheWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		listing := listings.Draw(t, "listing")
		for _, format := range []output.Format{output.JSON, output.YAML} {
			var want, got strings.Builder
			require.NoError(t, format.Print(&want, listing, nil))
			require.NoError(t, Write(&got, format, inPages(listing)))
			require.Equal(t, want.String(), got.String())
		}
	})
}

func TestNothingIsWrittenIfALaterPageFails(t *testing.T) {
	var printed strings.Builder
	err := Write(&printed, output.YAML, func(visit func([]*pb.NodeState)) (*pb.ListNodesResponse, error) {
		visit([]*pb.NodeState{{Name: "a"}})
		return nil, errors.New("the planner has gone")
	})
	require.EqualError(t, err, "the planner has gone")
	assert.Empty(t, printed.String())
}

func TestReadTakesAnyLayout(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		listing := listings.Draw(t, "listing")
		printed, err := new(output.JSON).Marshal(listing)
		require.NoError(t, err)
		sparse, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(listing)
		require.NoError(t, err)
		var value any
		require.NoError(t, json.Unmarshal(printed, &value))
		sorted, err := json.Marshal(value)
		require.NoError(t, err)
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(printed)
		require.NoError(t, err)
		spaced := bytes.ReplaceAll(printed, []byte("\n            \"gpu\":"), []byte("\r\n\"gpu\"\t:"))
		escaped := bytes.ReplaceAll(printed, []byte(`"devices"`), []byte(`"d\u0065vices"`))
		for _, text := range [][]byte{printed, sparse, sorted, wide, spaced, escaped} {
			read, err := Read(bytes.NewReader(text))
			require.NoError(t, err)
			require.True(t, proto.Equal(listing, read), "read %v from %s", read, text)
		}
	})
}

func TestReadKeepsEachNodesOwnIdentifiersInOrder(t *testing.T) {
	listing := &pb.ListNodesResponse{}
	for i := range 3*batchSize + 1 {
		gpu := &pb.Device{Kind: &pb.Device_Gpu{Gpu: &pb.Gpu{Uuid: fmt.Sprint("GPU-", i)}}}
		listing.Nodes = append(listing.Nodes, &pb.NodeState{Name: fmt.Sprint(i), Inventory: &pb.Inventory{Devices: []*pb.Device{gpu}}})
	}
	var text bytes.Buffer
	require.NoError(t, Write(&text, output.JSON, inPages(listing)))
	read, err := Read(&text)
	require.NoError(t, err)
	assert.True(t, proto.Equal(listing, read))
}

func TestReadSaysWhatIsWrong(t *testing.T) {
	const devices = `{"nodes": [{}, {"inventory": {"devices": [`
	for text, message := range map[string]string{
		``:                                     "it is empty",
		`{"nodes": [{}`:                        "unexpected EOF",
		`{"nodes": []} {}`:                     "there is more text after the listing",
		`{"items": []}`:                        `unknown field "items"`,
		`{"nodes": [{}], "nodes": [{}]}`:       `duplicate field "nodes"`,
		`{"nodes": [{}, {"nam": "a"}]}`:        `node 2: unknown field "nam"`,
		`{"nodes": [null]}`:                    "node 1: syntax error: unexpected token null",
		"{\"nodes\": [{\"name\": \"\xff\"}]}":  "invalid UTF-8",
		devices + `{"gpu": {"mac": "a"}}]}}]}`: `node 2: unknown field "mac"`,
		devices + `{"nic": {"interfaces": [{"addresses": "a"}]}}]}}]}`: `node 2: syntax error: unexpected token "a"`,
	} {
		_, err := Read(strings.NewReader(text))
		assert.ErrorContains(t, err, message, text)
	}
}
