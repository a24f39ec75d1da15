package manifest

import (
	"bufio"
	"bytes"
	"strings"

	yamltree "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// aliasBytes estimates how many bytes a file would grow by if its YAML aliases were expanded. The decoder limits only
// the number of aliases, so aliases of one long string could fill memory.
func aliasBytes(content string) (added int64) {
	documents := yaml.NewYAMLReader(bufio.NewReader(strings.NewReader(content)))
	for {
		text, err := documents.Read()
		if err != nil {
			return added
		}
		// A document that does not parse is skipped here. The decoder reports it later.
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
