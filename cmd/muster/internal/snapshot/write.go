package snapshot

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// marker stands in a message for text that is put in later. It is random, so no text from a cluster contains it.
var marker = "marker" + rand.Text()

var (
	markedNode   = &pb.NodeState{Name: marker}
	markedDevice = &pb.Device{PciAddress: marker}
)

// pieces is text in order. Nodes share the pieces that their devices have in common, so a listing takes far less memory
// than its length.
type pieces [][]byte

// Source passes the nodes of a listing to visit, a page at a time, and returns the rest of the listing.
type Source func(visit func([]*pb.NodeState)) (*pb.ListNodesResponse, error)

// Write writes a listing as JSON or YAML, just as Format.Print would. It converts each page while the next is fetched,
// and modifies the nodes in doing so. It writes nothing unless it has the whole listing, so a failure cannot leave what
// looks like a smaller fleet, and a slow reader does not stretch the time over which the nodes are read.
func Write(w io.Writer, format output.Format, source Source) error {
	e, err := newEncoder(format)
	if err != nil {
		return err
	}
	var (
		workers errgroup.Group
		pages   [][]pieces
	)
	workers.SetLimit(runtime.GOMAXPROCS(0))
	rest, err := source(func(nodes []*pb.NodeState) {
		page := make([]pieces, len(nodes))
		pages = append(pages, page)
		workers.Go(func() (err error) {
			for i := 0; i < len(nodes) && err == nil; i++ {
				page[i], err = e.node(nodes[i])
			}
			return err
		})
	})
	if err := errors.Join(err, workers.Wait()); err != nil {
		return err
	}
	return e.writeListing(w, rest, slices.Concat(pages...))
}

// encoder is safe for concurrent use.
type encoder struct {
	format         output.Format
	nodes, devices *list
	// markedDevice is the text of that message.
	markedDevice []byte
	templates    templates
}

func newEncoder(format output.Format) (e *encoder, err error) {
	e = &encoder{format: format, templates: templates{byDevice: map[string]*template{}}}
	if e.nodes, err = newList(format, `{"nodes":[`, `]}`); err != nil {
		return nil, err
	}
	if e.devices, err = newList(format, `{"nodes":[{"inventory":{"devices":[`, `]}}]}`); err != nil {
		return nil, err
	}
	e.markedDevice, err = e.devices.item(markedDevice)
	return e, err
}

func (e *encoder) node(node *pb.NodeState) (pieces, error) {
	devices := node.GetInventory().GetDevices()
	if len(devices) > 0 {
		node.Inventory.Devices = []*pb.Device{markedDevice}
	}
	own, err := e.nodes.item(node)
	if err != nil {
		return nil, err
	}
	head, tail, _ := bytes.Cut(own, e.markedDevice)
	text := pieces{head}
	for i, device := range devices {
		if i > 0 {
			text = append(text, e.devices.between)
		}
		if text, err = e.appendDevice(text, device); err != nil {
			return nil, err
		}
	}
	return append(text, tail), nil
}

func (e *encoder) writeListing(w io.Writer, rest *pb.ListNodesResponse, nodes []pieces) error {
	if len(nodes) > 0 {
		rest.Nodes = []*pb.NodeState{markedNode}
	}
	whole, err := e.format.Marshal(rest)
	if err != nil {
		return err
	}
	marked, err := e.nodes.item(markedNode)
	if err != nil {
		return err
	}
	head, tail, _ := bytes.Cut(whole, marked)
	buffered := bufio.NewWriterSize(w, 256<<10) // Flush returns the first error of any write.
	_, _ = buffered.Write(head)
	for i, node := range nodes {
		if i > 0 {
			_, _ = buffered.Write(e.nodes.between)
		}
		for _, piece := range node {
			_, _ = buffered.Write(piece)
		}
	}
	_, _ = buffered.Write(tail)
	return buffered.Flush()
}
