package output

import (
	"fmt"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// DrawLeftOut says how many nodes an answer left out for each reason. The label is the one that the nodes were grouped by.
func DrawLeftOut(screen *Screen, leftOut *pb.LeftOut, label string) {
	var rows [][]Cell
	add := func(count int32, reason string) {
		if count > 0 {
			rows = append(rows, Cells(fmt.Sprintf("  %d", count), reason))
		}
	}
	add(leftOut.GetNotSelected(), "outside the selector")
	add(leftOut.GetCordoned(), "cordoned")
	add(leftOut.GetDisrupted(), "being deleted, drained or shut down")
	add(leftOut.GetNotReady(), "NotReady")
	add(leftOut.GetGated(), "gated")
	add(leftOut.GetHeld(), "failing a gate, and held open by maxUnavailable")
	add(leftOut.GetDamaged(), "with a damaged record")
	add(leftOut.GetPoolHeld(), "with a pool whose removals are held by maxRemovals")
	add(leftOut.GetUnknown(), "with unknown hardware")
	add(leftOut.GetFailed(), "on which the expression fails, such as "+leftOut.GetFirstFailure())
	add(leftOut.GetNotMatching(), "on which the expression is false")
	add(leftOut.GetUnlabelled(), "without the label "+label)
	add(leftOut.GetOtherGroup(), "with another value of "+label)
	if len(rows) > 0 {
		screen.Linef(Plain, "Left out:")
		screen.Table(nil, rows)
	}
}

// Unasked returns the reasons for leaving nodes out that the user did not ask for, which are all but the selector and an
// expression that is false.
func Unasked(leftOut *pb.LeftOut) *pb.LeftOut {
	return &pb.LeftOut{Unknown: leftOut.GetUnknown(), Failed: leftOut.GetFailed(), FirstFailure: leftOut.GetFirstFailure(), Unlabelled: leftOut.GetUnlabelled()}
}
