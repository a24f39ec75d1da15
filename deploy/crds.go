// Package deploy gives Go code the chart's CRDs, so that there is one copy of each schema.
package deploy

import (
	"embed"
	"fmt"
	"io/fs"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

//go:embed chart/crds/*.yaml
var embedded embed.FS

// Files holds the CRDs, under chart/crds.
var Files fs.FS = embedded

// CRD returns the definition of a kind, as YAML.
func CRD(kind v1alpha1.Kind) ([]byte, error) {
	resource := kind.Resource()
	return fs.ReadFile(Files, fmt.Sprintf("chart/crds/%s_%s.yaml", resource.Group, resource.Resource))
}
