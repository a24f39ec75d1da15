package snapshot

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/manifest"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// batchSize is how many nodes a goroutine parses. Starting one for each node would cost about as much as the parsing.
const batchSize = 64

// Read parses a listing in JSON, however it is laid out. It holds the text of only a few nodes at a time. Nodes share
// their hosts and feature files where those are equal, so the caller must not modify them.
func Read(file io.Reader) (*pb.ListNodesResponse, error) {
	text := manifest.Text(bufio.NewReaderSize(file, 256<<10))
	r := &reader{scanner: scanner{json: jsontext.NewDecoder(text, jsontext.AllowDuplicateNames(true))}}
	r.workers.SetLimit(runtime.GOMAXPROCS(0))
	err := r.copyObject(func(name []byte) error {
		if string(name) == `"nodes"` {
			return r.takeList(r.takeNode)
		}
		return r.copyValue()
	})
	r.parseBatch()
	listing := &pb.ListNodesResponse{}
	if err == nil {
		err = cmp.Or(r.checkEnd(), unmarshal(r.text, listing))
	} else if errors.Is(err, io.EOF) {
		err = errors.New("it is empty")
	}
	if err := cmp.Or(r.workers.Wait(), err); err != nil {
		return nil, err
	}
	listing.Nodes = append(listing.Nodes, r.nodes...)
	return listing, nil
}

type reader struct {
	scanner

	devices      deviceCache
	hosts        cache[*pb.Host]
	featureFiles cache[*pb.FeatureSource]

	nodes   []*pb.NodeState
	batch   []*unparsedNode
	workers errgroup.Group
}

// unparsedNode is a node's JSON, and what has been taken out of its inventory and parsed already.
type unparsedNode struct {
	number int
	text   []byte
	taken  pb.Inventory
	result *pb.NodeState
}

func (r *reader) takeNode() error {
	n, start := &unparsedNode{number: len(r.nodes) + 1, result: &pb.NodeState{}}, len(r.text)
	err := r.copyObject(func(name []byte) error {
		if string(name) == `"inventory"` {
			return r.copyInventory(&n.taken)
		}
		return r.copyValue()
	})
	if err != nil {
		return fmt.Errorf("node %d: %w", n.number, err)
	}
	n.text, r.text = bytes.Clone(r.text[start:]), r.text[:start]
	if r.nodes, r.batch = append(r.nodes, n.result), append(r.batch, n); len(r.batch) == batchSize {
		r.parseBatch()
	}
	return nil
}

// copyInventory takes out the fields that repeat from node to node.
func (r *reader) copyInventory(taken *pb.Inventory) error {
	return r.copyObject(func(name []byte) error {
		switch string(name) {
		case `"devices"`:
			return r.takeList(func() error {
				device, err := parseNext(r.json, r.devices.parse)
				taken.Devices = append(taken.Devices, device)
				return err
			})
		case `"featureFiles"`:
			return r.takeList(func() error {
				file, err := parseNext(r.json, r.featureFiles.parse)
				taken.FeatureFiles = append(taken.FeatureFiles, file)
				return err
			})
		case `"host"`:
			return r.takeObject(func() (err error) {
				taken.Host, err = parseNext(r.json, r.hosts.parse)
				return err
			})
		default:
			return r.copyValue()
		}
	})
}

func parseNext[M any](json *jsontext.Decoder, parse func([]byte) (*M, error)) (*M, error) {
	text, err := json.ReadValue()
	if err != nil {
		return nil, err
	}
	return parse(text)
}

func (r *reader) parseBatch() {
	batch := r.batch
	r.batch = nil
	r.workers.Go(func() error {
		for _, n := range batch {
			if err := unmarshal(n.text, n.result); err != nil {
				return fmt.Errorf("node %d: %w", n.number, err)
			}
			if inventory := n.result.GetInventory(); inventory != nil {
				inventory.Devices = append(inventory.Devices, n.taken.GetDevices()...)
				inventory.FeatureFiles = append(inventory.FeatureFiles, n.taken.GetFeatureFiles()...)
				inventory.Host = cmp.Or(n.taken.GetHost(), inventory.GetHost())
			}
		}
		return nil
	})
}
