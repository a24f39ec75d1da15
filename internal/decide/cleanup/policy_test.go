package cleanup_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/decide/cleanup"
)

func TestAnUnknownSwitchTurnsCleanupOff(t *testing.T) {
	for _, value := range []string{"1", "yes", "Immediate", "tru e"} {
		mode, err := cleanup.ParseMode(value)
		require.ErrorContains(t, err, `is "`+value+`", and must be auto, true or false`)
		assert.Equal(t, v1alpha1.CleanupDisabled, mode)
	}
}

func faultIn(source *v1alpha1.CleanupPolicy) error {
	_, err := cleanup.Compile(source, v1alpha1.CleanupAuto)
	return err
}

func TestAFaultyPolicyDoesNotCompile(t *testing.T) {
	for spec, want := range map[string]string{
		``:                                                       "exactly one of nodeName and hostname",
		byName + byHostname:                                      "exactly one of nodeName and hostname",
		`nodeName: object.(`:                                     "spec.nodeName: 1:",
		`hostname: 1 + 1`:                                        "spec.hostname: 1:1: the expression must give a string",
		`nodeName: node.name`:                                    "undeclared reference to 'node'",
		byName + `mode: auto`:                                    "must be Auto, Immediate or Disabled",
		byName + `gracePeriod: -1h`:                              "must not be negative",
		byName + `cloudGracePeriod: -1s`:                         "must not be negative",
		byName + `cloudProviders: [""]`:                          "has an empty name",
		byName + `maxMissingNodes: -1`:                           "spec.maxMissingNodes",
		byName + `maxMissingNodes: 101%`:                         "spec.maxMissingNodes",
		byName + `maxMissingNodes: half`:                         "spec.maxMissingNodes",
		byName + `deleteClaim: true`:                             "only for PersistentVolumes",
		byName + `target: {kind: ""}`:                            "needs an apiVersion",
		byName + `target: {apiVersion: a/b/c}`:                   "needs an apiVersion",
		byName + `target: {namespaces: []}`:                      "leave it out to mean all",
		byName + `target: {when: "'yes'"}`:                       "spec.target.when: 1:1: the expression must give a bool",
		byName + `target: {selector: {matchLabels: {"a b": c}}}`: "spec.target.selector",
		byName + `target: {apiVersion: v1, kind: Node}`:          "Nodes are never cleaned up",
		byName + `target: {apiVersion: v1, kind: Namespace}`:     "Namespaces are never cleaned up",
		byName + `target: {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition}`: "CustomResourceDefinitions are never cleaned up",
	} {
		t.Run(spec, func(t *testing.T) { assert.ErrorContains(t, faultIn(source(t, spec)), want) })
	}

	long := source(t, byName)
	long.Name = strings.Repeat("a", 64)
	require.ErrorContains(t, faultIn(long), "at most 63 characters")
	assert.NoError(t, faultIn(source(t, byName+`target: {apiVersion: longhorn.io/v1beta2, kind: Node}`)), "another group's Node is no Node")
}
