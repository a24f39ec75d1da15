package outlier

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// comparison collects the outliers and the splits of one group.
type comparison struct {
	profiles *deviceProfiles

	splits   []split
	outliers map[string]*pb.Outlier
}

func compare(classes []*class, profiles *deviceProfiles) *pb.NodeGroup {
	properties := sets.New[property]()
	for _, c := range classes {
		properties.Insert(c.properties()...)
	}
	c := &comparison{profiles: profiles, outliers: map[string]*pb.Outlier{}}
	for _, of := range slices.SortedFunc(maps.Keys(properties), property.compare) {
		c.record(takeVote(of, classes))
	}

	group := &pb.NodeGroup{Nodes: sortedNames(classes)}
	group.Outliers = slices.SortedFunc(maps.Values(c.outliers), func(a, b *pb.Outlier) int { return cmp.Compare(a.GetName(), b.GetName()) })
	for _, s := range c.splits {
		group.Splits = append(group.Splits, s.result)
	}
	return group
}

func (c *comparison) record(whole vote) {
	if len(whole.usual) == 0 {
		return
	}
	named := c.name(whole.property)
	// A node whose value is rare on its own side may also be rare in the whole group, and is listed only once.
	listed := sets.New[*class]()
	if len(whole.usual) > 1 {
		for _, within := range c.addToSplit(whole, named) {
			c.addOutliers(within, named, listed)
		}
	}
	c.addOutliers(whole, named, listed)
}

// addToSplit adds a property to the split that it follows, and returns the vote on each side. If it follows none, it
// starts a split of its own.
func (c *comparison) addToSplit(whole vote, named *pb.Property) []vote {
	for _, s := range c.splits {
		bySide, follows := s.follow(whole)
		if !follows {
			continue
		}
		for i, side := range s.result.GetSides() {
			if usual := bySide[i].usual; len(usual) > 0 {
				side.Traits = append(side.Traits, &pb.Trait{Property: named, Value: usual[0].text})
			}
		}
		return bySide
	}
	started := split{sides: whole.usual, result: &pb.Split{}}
	for _, side := range started.sides {
		started.result.Sides = append(started.result.Sides, &pb.Side{Traits: []*pb.Trait{{Property: named, Value: side.text}}, Nodes: sortedNames(side.classes)})
	}
	c.splits = append(c.splits, started)
	return nil
}

func (c *comparison) addOutliers(v vote, named *pb.Property, listed sets.Set[*class]) {
	var usual []string
	for _, side := range v.usual {
		usual = append(usual, side.text)
	}
	for _, rare := range v.rare {
		for _, members := range rare.classes {
			value, _ := members.read(v.property)
			if listed.Has(members) || slices.ContainsFunc(v.usual, func(side *cohort) bool { return value.isPartOf(side.reading) }) {
				continue
			}
			listed.Insert(members)
			for _, node := range members.nodes {
				name := node.Object.GetName()
				if c.outliers[name] == nil {
					c.outliers[name] = &pb.Outlier{Name: name}
				}
				c.outliers[name].Differences = append(c.outliers[name].Differences,
					&pb.Difference{Property: named, Value: value.text, Usual: usual, PciAddresses: c.locate(v, node)})
			}
		}
	}
}

func (c *comparison) name(of property) *pb.Property {
	named := &pb.Property{Name: attributeNames[of.attribute], Subject: of.subject, SubjectName: c.profiles.subjectNames[of.subject]}
	if of.attribute == driverVersion {
		named.SubjectName = "driver " + of.subject
	}
	return named
}
