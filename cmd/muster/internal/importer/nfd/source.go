package nfd

import corev1 "k8s.io/api/core/v1"

// Object is a NodeFeatureRule.
type Object struct {
	Name string
	Spec Spec
	// Incomplete is set if the spec had a field that Spec lacks, so that its rules may mean something else.
	Incomplete bool
}

// Spec is a NodeFeatureRule's spec.
type Spec struct {
	Rules []rule `json:"rules"`
}

// rule sets its outputs on a node that meets all of MatchFeatures and one of MatchAny.
type rule struct {
	Name          string `json:"name"`
	MatchFeatures []term `json:"matchFeatures"`
	MatchAny      []struct {
		MatchFeatures []term `json:"matchFeatures"`
	} `json:"matchAny"`

	Labels            map[string]string `json:"labels"`
	LabelsTemplate    string            `json:"labelsTemplate"`
	Vars              map[string]string `json:"vars"`
	VarsTemplate      string            `json:"varsTemplate"`
	Annotations       map[string]string `json:"annotations"`
	ExtendedResources map[string]string `json:"extendedResources"`
	Taints            []corev1.Taint    `json:"taints"`
}

// term tests one feature, such as pci.device.
type term struct {
	Feature string `json:"feature"`
	// MatchExpressions tests the feature's elements by name. An empty map still asks for one instance; nil does not.
	MatchExpressions map[string]expression `json:"matchExpressions"`
	// MatchName tests the names of the elements.
	MatchName *expression `json:"matchName"`
}

type expression struct {
	Op     string   `json:"op"`
	Values []string `json:"value"`
	// Type is "version" to compare versions and not integers.
	Type string `json:"type"`
}
