package importer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/manifest"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
)

// Command returns `muster import`.
func Command() *cobra.Command {
	command := &cobra.Command{
		Use:   "import -f FILE|DIR|-",
		Short: "Convert other controllers' resources into policies",
		Long: `Convert NodeFeatureRule, NodeReadinessRule, SriovNetwork, SriovIBNetwork, OVSNetwork and HostDeviceNetwork files into policies, and print them.
Whatever cannot be carried over is named on standard error. It needs no cluster, and changes none.`,
		Example: `  muster import -f old/ --resource-prefix openshift.io > policies.yaml
  kubectl get nodefeaturerules -o yaml | muster import -f - --take-over
  kubectl get sriovnetworks -A -o yaml | muster import -f - --resource-prefix nvidia.com --namespace nodemuster --take-over`,
		Args: cobra.NoArgs,
	}
	var files manifest.Files
	var o options
	files.AddFlags(command)
	_ = command.MarkFlagRequired("filename")
	format := output.AddFlag(command)
	*format, command.Flag("output").DefValue = output.YAML, string(output.YAML)
	flags := command.Flags()
	flags.StringVar(&o.resourcePrefix, "resource-prefix", "", "sriov-network-operator's resource `prefix`, such as openshift.io or nvidia.com; its networks need it")
	flags.StringVarP(&o.namespace, "namespace", "n", "", "nodemuster's `namespace`, for networks that set networkNamespace (default: they go to that namespace)")
	flags.BoolVar(&o.takeOver, "take-over", false, "set takeOver on networks and label rules, so that they adopt the attachments and labels that exist")
	flags.BoolVar(&o.dryRun, "dry-run", false, "set dryRun on every policy")

	command.RunE = func(command *cobra.Command, _ []string) error {
		documents, unparsed, err := files.ReadAny(command.InOrStdin())
		if err != nil {
			return err
		}
		results, faults := o.convertAll(documents, command.ErrOrStderr())
		if faults = errors.Join(append(unparsed, faults)...); len(results) == 0 {
			return cmp.Or(faults, errors.New("the files contain nothing to import"))
		}
		return errors.Join(write(command.OutOrStdout(), format, results), faults)
	}
	return command
}

// conversion is what became of one document.
type conversion struct {
	document *manifest.Document
	results  []*result
	// notes has those of every result, and those on parts of the document that gave no policy.
	notes []string
	err   error
}

// convertAll converts every document that it can, and returns the errors of the others together.
func (o options) convertAll(documents []*manifest.Document, notes io.Writer) ([]*result, error) {
	var conversions []*conversion
	for _, document := range documents {
		if reason := skipReason(document); reason != "" {
			fmt.Fprintln(notes, output.Safe(origin(document)+" is skipped: "+reason))
		} else if r, err := o.convert(document); err != nil {
			conversions = append(conversions, &conversion{document: document, err: err})
		} else {
			conversions = append(conversions, &conversion{document: document, results: []*result{r}, notes: slices.Clone(r.notes)})
		}
	}
	o.convertFeatureRules(conversions)

	var results []*result
	var faults []error
	made := map[string]*manifest.Document{}
	for _, c := range conversions {
		for _, r := range c.results {
			if c.err = cmp.Or(c.err, r.check()); c.err == nil && made[r.id()] != nil {
				c.err = fmt.Errorf("it would replace the %s made from %s", r.id(), made[r.id()].Source())
			}
		}
		if c.err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", origin(c.document), c.err))
			continue
		}
		for _, r := range c.results {
			made[r.id()], results = c.document, append(results, r)
		}
		for _, note := range c.notes {
			fmt.Fprintln(notes, output.Safe(origin(c.document)+": "+note))
		}
	}
	return results, errors.Join(faults...)
}

func origin(document *manifest.Document) string {
	if document.GetKind() == "" {
		return document.Source()
	}
	return strings.TrimRight(document.Source()+": "+document.GetKind()+" "+document.GetName(), " ")
}

// write prints the policies. YAML is meant to be saved, so each policy is a document of its own with its notes as
// comments.
func write(w io.Writer, format *output.Format, results []*result) error {
	if *format != output.YAML {
		list := struct {
			metav1.TypeMeta `json:",inline"`

			Items []*result `json:"items"`
		}{metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, results}
		return format.Print(w, list, func(screen *output.Screen) {
			var rows [][]output.Cell
			for _, r := range results {
				rows = append(rows, output.Cells(r.Kind, r.Metadata.Namespace, r.Metadata.Name, fmt.Sprint(len(r.notes))))
			}
			screen.Table([]string{"KIND", "NAMESPACE", "NAME", "NOTES"}, rows)
		})
	}
	var text strings.Builder
	for _, r := range results {
		document, err := yaml.Marshal(r)
		if err != nil {
			return fmt.Errorf("%s: %w", r.id(), err)
		}
		text.WriteString("---\n")
		for _, note := range r.notes {
			text.WriteString("# " + output.Safe(note) + "\n")
		}
		text.Write(document)
	}
	_, err := io.WriteString(w, text.String())
	return err
}
