package manifest

import (
	"bufio"
	"bytes"
	"strings"

	yamltree "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// aliasBytes returns about how much longer a file would be with its YAML aliases written out.
// The decoder bounds them by number alone, so one long text could fill memory.
func aliasBytes(content string) (added int64) {
	documents := yaml.NewYAMLReader(bufio.NewReader(strings.NewReader(content)))
	for {
		text, err := documents.Read()
		if err != nil {
			return added
		}
		// What does not parse is left for the decoder to name.
		var root yamltree.Node
		if bytes.Contains(text, []byte("*")) && yamltree.Unmarshal(text, &root) == nil {
			e := expansion{anchors: map[*yamltree.Node]int64{}}
			e.size(&root)
			added += e.added
		}
	}
}

type expansion struct {
	anchors map[*yamltree.Node]int64
	added   int64
}

func (e *expansion) size(node *yamltree.Node) int64 {
	if node.Kind == yamltree.AliasNode {
		e.added += e.anchors[node.Alias]
		return e.anchors[node.Alias]
	}
	size := int64(len(node.Value) + len(", "))
	for _, child := range node.Content {
		size = min(size+e.size(child), MaxBytes+1)
	}
	if node.Anchor != "" {
		e.anchors[node] = size
	}
	return size
}
