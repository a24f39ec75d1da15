// Package cleanup decides what becomes of the objects that were pinned to a node. It is pure.
// Decide judges one target, and Admit then checks a deletion against what has become of all the policy's nodes.
// Whenever a fact is missing or unclear, the target is kept.
package cleanup

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/expr"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

const (
	defaultGrace      = 24 * time.Hour
	defaultCloudGrace = 30 * time.Minute
)

var (
	defaultCloudProviders = []string{"aws", "oci"}
	defaultMaxMissing     = intstr.FromString("25%")
)

// ParseMode reads --cleanup-removed-nodes as the mode of a policy that names none.
// What it cannot read gives Disabled as well as an error.
func ParseMode(value string) (v1alpha1.CleanupMode, error) {
	switch strings.ToLower(strings.TrimSpace(value)) {
	case "", "auto":
		return v1alpha1.CleanupAuto, nil
	case "true":
		return v1alpha1.CleanupImmediate, nil
	case "false":
		return v1alpha1.CleanupDisabled, nil
	default:
		return v1alpha1.CleanupDisabled, fmt.Errorf("all cleanup is off: --cleanup-removed-nodes ($CLEANUP_REMOVED_NODES) is %q, and must be auto, true or false", value)
	}
}

// Policy is a compiled CleanupPolicy. It never changes, and is safe for concurrent use.
type Policy struct {
	Name, UID string
	Spec      v1alpha1.CleanupPolicySpec
	Kind      schema.GroupVersionKind
	// Mode is the one in force.
	Mode v1alpha1.CleanupMode

	// version is what versionOf gave for the policy's source.
	version  string
	approval approval
	selector labels.Selector
	// when may be nil. nodeKey gives a node's name or its hostname.
	when, nodeKey *expr.Program
}

// Compile checks a policy and prepares it to run under the mode that ParseMode gave.
func Compile(source *v1alpha1.CleanupPolicy, defaultMode v1alpha1.CleanupMode) (*Policy, error) {
	spec := source.Spec
	p := &Policy{
		Name: source.Name, UID: string(source.UID), Spec: spec, Kind: spec.Target.GroupVersionKind(),
		Mode: cmp.Or(spec.Mode, defaultMode), selector: labels.Everything(), version: versionOf(source), approval: approvalOf(source),
	}
	if defaultMode == v1alpha1.CleanupDisabled {
		p.Mode = defaultMode
	}
	err := p.check()
	if err != nil {
		return nil, err
	}
	if spec.Target.Selector != nil {
		if p.selector, err = metav1.LabelSelectorAsSelector(spec.Target.Selector); err != nil {
			return nil, fmt.Errorf("spec.target.selector: %w", err)
		}
	}
	if spec.Target.When != "" {
		if p.when, err = expr.Compile(string(spec.Target.When), expr.ObjectScope, expr.Bool); err != nil {
			return nil, fmt.Errorf("spec.target.when: %w", err)
		}
	}
	if p.nodeKey, err = expr.Compile(string(cmp.Or(spec.NodeName, spec.Hostname)), expr.ObjectScope, expr.String); err != nil {
		return nil, fmt.Errorf("spec.%s: %w", p.nodeKeyField(), err)
	}
	return p, nil
}

// check repeats what the schema refuses, for a file that no API server has seen.
func (p *Policy) check() error {
	spec := p.Spec
	modes := []v1alpha1.CleanupMode{"", v1alpha1.CleanupAuto, v1alpha1.CleanupImmediate, v1alpha1.CleanupDisabled}
	ofAHundred, badLimit := intstr.GetScaledValueFromIntOrPercent(p.maxMissing(), 100, true)
	switch {
	case len(validation.IsQualifiedName(ownership.BindingPrefix+p.Name)) > 0:
		return errors.New("metadata.name: must be a name of at most 63 characters")
	case p.Kind.Version == "" || p.Kind.Kind == "":
		return errors.New("spec.target: needs an apiVersion, such as example.com/v1, and a kind")
	case spec.Target.Namespaces != nil && len(spec.Target.Namespaces) == 0:
		return errors.New("spec.target.namespaces: is empty; leave it out to mean all")
	case (spec.NodeName == "") == (spec.Hostname == ""):
		return errors.New("spec: set exactly one of nodeName and hostname")
	case !slices.Contains(modes, spec.Mode):
		return fmt.Errorf("spec.mode: is %q, and must be Auto, Immediate or Disabled", spec.Mode)
	case orDefault(spec.GracePeriod, 0) < 0 || orDefault(spec.CloudGracePeriod, 0) < 0:
		return errors.New("spec: a grace period must not be negative")
	case slices.Contains(spec.CloudProviders, ""):
		return errors.New("spec.cloudProviders: has an empty name")
	case badLimit != nil || ofAHundred < 0 || p.maxMissing().Type == intstr.String && ofAHundred > 100:
		return errors.New("spec.maxMissingNodes: must be a number of nodes, or a percentage from 0% to 100%")
	case spec.DeleteClaim && p.Kind.GroupKind() != ownership.VolumeKind:
		return errors.New("spec.deleteClaim: is only for PersistentVolumes")
	}
	if err := ownership.CheckCleanupTarget(p.Kind.GroupKind(), ""); err != nil {
		return fmt.Errorf("spec.target: %w", err)
	}
	return nil
}

// Enforces reports whether the policy may write anything but its own status.
func (p *Policy) Enforces() bool { return !p.Spec.DryRun && p.Mode != v1alpha1.CleanupDisabled }

func (p *Policy) byHostname() bool { return p.Spec.Hostname != "" }

func (p *Policy) nodeKeyField() string {
	if p.byHostname() {
		return "hostname"
	}
	return "nodeName"
}

func (p *Policy) maxMissing() *intstr.IntOrString {
	return cmp.Or(p.Spec.MaxMissingNodes, &defaultMaxMissing)
}

func (p *Policy) grace(provider string) time.Duration {
	clouds := p.Spec.CloudProviders
	if clouds == nil {
		clouds = defaultCloudProviders
	}
	switch {
	case p.Mode == v1alpha1.CleanupImmediate:
		return 0
	case slices.ContainsFunc(clouds, func(cloud string) bool { return strings.EqualFold(cloud, provider) }):
		// Someone who asks for a week, and says nothing of clouds, must not lose data after half an hour.
		return orDefault(p.Spec.CloudGracePeriod, max(defaultCloudGrace, orDefault(p.Spec.GracePeriod, 0)))
	default:
		return orDefault(p.Spec.GracePeriod, defaultGrace)
	}
}

func orDefault(set *v1alpha1.Duration, absent time.Duration) time.Duration {
	if set == nil {
		return absent
	}
	return set.Duration
}
