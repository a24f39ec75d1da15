package sriov

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomWant(random *rand.Rand, likelyCount int) Want {
	return Want{
		NumVFs: oneOf(random, likelyCount, likelyCount, likelyCount, 0, 4, 200),
		MTU:    oneOf(random, 0, 0, 1500, 9000, 9500),
		Driver: oneOf(random, "", "", "iavf", "vfio-pci", "mlx5_core"),
	}
}

func randomFunction(random *rand.Rand, drivers ...string) Function {
	f := Function{Driver: oneOf(random, drivers...)}
	if f.Driver != "" && !needsOverride(f.Driver) {
		for i := range oneOf(random, 0, 1, 1, 1, 2) {
			f.Interfaces = append(f.Interfaces, Interface{
				Name: fmt.Sprint("eth", i), MTU: oneOf(random, 1500, 9000), MinMTU: oneOf(random, 0, 68, 68, 2000), MaxMTU: oneOf(random, 0, 9216, 9702),
			})
		}
	}
	if random.IntN(3) == 0 {
		f.Use = &Use{Kind: oneOf(random, UseMoved, UseAddress, UseUpper, UseRDMA, UseVFIOOpen, UseUnknown), Phrase: "is in use"}
	}
	return f
}

// randomState has a few kinds of function, as a real adapter does, and so fits the groups of a report.
func randomState(random *rand.Rand) State {
	state := State{
		PF: randomFunction(random, "ice", "ice", "ice", "ice", "", "vfio-pci"), TotalVFs: oneOf(random, 0, 8, 128, 128, 128),
		IOMMU: random.IntN(5) > 0, Drivers: []string{"iavf", "ice", "vfio-pci"},
	}
	state.NumVFs = min(oneOf(random, 0, 1, 4, 8, 100), state.TotalVFs)
	kinds := make([]Function, 1+random.IntN(4))
	for i := range kinds {
		kinds[i] = randomFunction(random, "iavf", "iavf", "vfio-pci", "")
	}
	for i := range oneOf(random, state.NumVFs, state.NumVFs, state.NumVFs, state.NumVFs/2) {
		f := oneOf(random, kinds...)
		f.Address = fmt.Sprintf("vf%03d", i)
		state.VFs = append(state.VFs, f)
	}
	return state
}

// The planner decides on a report, and the provisioner on the State itself. If they disagreed, the planner would keep
// asking for a change that the provisioner refuses.
func TestAReportIsComparedAsItsStateIs(t *testing.T) {
	verdicts := map[Verdict]int{}
	for seed := range uint64(5000) {
		random := rand.New(rand.NewPCG(seed, 0))
		state := randomState(random)
		want := randomWant(random, state.NumVFs)
		state.Unfinished = oneOf(random, nil, nil, &want, new(randomWant(random, state.NumVFs)))

		direct, reported := Compare(state, want), Compare(StateOf(state.Report(), state.Drivers), want)
		verdicts[direct.Verdict]++
		// A report names only the first function of each kind.
		require.Len(t, reported.WaitFor, len(direct.WaitFor), "seed %d", seed)
		first := min(1, len(direct.WaitFor))
		direct.WaitFor, reported.WaitFor = direct.WaitFor[:first], reported.WaitFor[:first]
		require.Equal(t, direct, reported, "seed %d", seed)
	}
	for _, verdict := range []Verdict{UpToDate, Harmless, Disruptive, Impossible} {
		assert.Greater(t, verdicts[verdict], 100, "too few cases are %s", verdict)
	}
}
