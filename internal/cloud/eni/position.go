package eni

import (
	"cmp"
	"slices"
)

// position is where an ENI is attached. Each network card has device indexes of its own. The primary ENI is at the
// zero position.
type position struct{ card, device int }

// limits says how many ENIs an instance type takes, in all and on each network card.
type limits struct {
	total int
	cards []card
}

type card struct{ index, max int }

// free lists the positions that can be filled, in the order in which every process fills them.
//
// ENIs are spread over the cards, since each card has its own bandwidth. Card 0 comes last because pods use it. Within
// a card the highest index comes first, because the VPC CNI takes the lowest free one.
func (l limits) free(taken map[position]bool) []position {
	type ranked struct {
		position
		round int
	}
	var all []ranked
	for _, c := range l.cards {
		// EC2 lets others use an index above the card's limit, and such an ENI takes room too.
		room := c.max
		for p := range taken {
			if p.card == c.index {
				room--
			}
		}
		for device := c.max - 1; device >= 0 && room > 0; device-- {
			if p := (position{c.index, device}); !taken[p] && p != (position{}) {
				all = append(all, ranked{p, c.max - 1 - device})
				room--
			}
		}
	}
	slices.SortFunc(all, func(a, b ranked) int { return cmp.Or(cmp.Compare(a.round, b.round), cmp.Compare(b.card, a.card)) })
	free := make([]position, min(len(all), max(l.total-len(taken), 0)))
	for i := range free {
		free[i] = all[i].position
	}
	return free
}
