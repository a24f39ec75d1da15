// Package deploy gives Go code the chart's CRDs, so that there is one copy of each schema.
package deploy

import (
	"embed"
	"fmt"

	"github.com/nodemuster/nodemuster/services/policy"
)

//go:embed chart/crds/*.yaml
var crds embed.FS

// CRD returns the definition of a kind, as YAML.
func CRD(kind policy.Kind) ([]byte, error) {
	resource := kind.Resource()
	return crds.ReadFile(fmt.Sprintf("chart/crds/%s_%s.yaml", resource.Group, resource.Resource))
}
