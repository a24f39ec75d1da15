package planner

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/rpc/validation"
	"github.com/nodemuster/nodemuster/internal/wire"
)

const maxReportBytes = 4 << 20

// These are field numbers from report.proto and inventory.proto.
const requestInventory, inventoryDevices = 2, 2

// decodeReport checks a report, and decodes all of it but the devices, which it returns as they came.
func decodeReport(encoded []byte) (request *pb.ReportInventoryRequest, devices [][]byte, err error) {
	if len(encoded) > maxReportBytes {
		return nil, nil, fmt.Errorf("the report is %d bytes, which is over the limit of %d MiB", len(encoded), maxReportBytes>>20)
	}
	request = &pb.ReportInventoryRequest{}
	if err := validation.CheckEncoded(encoded, request); err != nil {
		return nil, nil, err
	}
	merge := proto.UnmarshalOptions{Merge: true}
	err = wire.Each(encoded, func(field wire.Field) error {
		if !field.Is(requestInventory) {
			return merge.Unmarshal(field.Encoded, request)
		}
		request.Inventory, devices = &pb.Inventory{}, make([][]byte, 0, wire.Count(field.Value, inventoryDevices))
		return wire.Each(field.Value, func(field wire.Field) error {
			if !field.Is(inventoryDevices) {
				return merge.Unmarshal(field.Encoded, request.GetInventory())
			}
			devices = append(devices, field.Value)
			return nil
		})
	})
	if err == nil && request.GetInventory() == nil {
		err = errors.New("the report has no inventory")
	}
	return request, devices, err
}
