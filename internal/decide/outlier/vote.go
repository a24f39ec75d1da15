package outlier

import (
	"cmp"
	"slices"
)

// cohort is the nodes that have one value of a property.
type cohort struct {
	reading

	classes []*class
	size    int
}

// vote is how the nodes that have a property divide on it. Both lists have the largest cohort first.
type vote struct {
	property

	// usual has one cohort if the nodes agree but for outliers, and several if they are split.
	usual []*cohort
	rare  []*cohort
	// voters is how many nodes are in the cohorts.
	voters int
}

func takeVote(of property, classes []*class) vote {
	var cohorts []*cohort
	byText, voters := map[string]*cohort{}, 0
	for _, c := range classes {
		value, known := c.read(of)
		if !known {
			continue
		}
		if byText[value.text] == nil {
			byText[value.text] = &cohort{reading: value}
			cohorts = append(cohorts, byText[value.text])
		}
		joined := byText[value.text]
		joined.classes, joined.size, voters = append(joined.classes, c), joined.size+len(c.nodes), voters+len(c.nodes)
	}
	slices.SortFunc(cohorts, func(a, b *cohort) int { return cmp.Or(b.size-a.size, cmp.Compare(a.text, b.text)) })

	usual, covered := 0, 0
	for ; usual < len(cohorts) && (cohorts[usual].size == cohorts[0].size || isMany(of.attribute, cohorts[usual].size, voters)); usual++ {
		covered += cohorts[usual].size
	}
	if 2*covered <= voters { // There is no majority to differ from.
		usual = len(cohorts)
	}
	return vote{of, cohorts[:usual], cohorts[usual:], voters}
}

// isMany reports whether so many nodes share a value that it is one side of a split, and they are not outliers.
//
// Upgrades are rolled out gradually, so for a version a fifth of the nodes is enough, or fifty. Hardware that differs is
// more often broken, and two nodes in eight that have lost a GPU must still stand out.
func isMany(a attribute, size, voters int) bool {
	if a >= kernel {
		return size >= 2 && 5*size >= voters || size >= 50
	}
	return size >= 4 && 3*size >= voters
}
