package scan

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPrimaryInterfaces(t *testing.T) {
	up := func(index int) hop { return hop{index: index} }
	down := func(index int) hop { return hop{index: index, linkDown: true} }
	via := func(metric uint32, hops ...hop) route { return route{metric, hops} }

	for name, test := range map[string]struct {
		ipv4, ipv6 []route
		want       []int
	}{
		"no route":                           {},
		"the lowest metric":                  {ipv4: []route{via(200, up(1)), via(100, up(2)), via(100, up(3))}, want: []int{2, 3}},
		"a live route before a better one":   {ipv4: []route{via(100, down(1)), via(200, up(2)), via(300, up(3))}, want: []int{2}},
		"the best when none is live":         {ipv4: []route{via(100, down(1)), via(200, down(2))}, want: []int{1}},
		"every path of a live route":         {ipv4: []route{via(100, down(1), up(2)), via(200, up(3))}, want: []int{1, 2}},
		"not a route with every path down":   {ipv4: []route{via(100, down(1), down(2)), via(200, up(3))}, want: []int{3}},
		"IPv4 before IPv6":                   {ipv4: []route{via(2000, up(1))}, ipv6: []route{via(1, up(2))}, want: []int{1}},
		"IPv6 as well while IPv4 is down":    {ipv4: []route{via(100, down(1))}, ipv6: []route{via(1024, up(2))}, want: []int{1, 2}},
		"IPv4 alone when both are down":      {ipv4: []route{via(100, down(1))}, ipv6: []route{via(1024, down(2))}, want: []int{1}},
		"IPv6 that is down, with none other": {ipv6: []route{via(1024, down(2))}, want: []int{2}},
	} {
		assert.Equal(t, test.want, primaryInterfaces(test.ipv4, test.ipv6), name)
	}
}
