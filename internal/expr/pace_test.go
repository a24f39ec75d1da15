package expr

import (
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

func pacedServer(t *testing.T, mac string, pace *Pace) *Input {
	in := server(t, mac)
	in.Pace = pace
	return in
}

func atOnce(evaluate func()) { evaluate() }

func TestARunStopsWhenItsAllowanceIsUsedUp(t *testing.T) {
	for _, source := range []string{
		`lists.range(4000).all(a, a < 4000) && size(gpus) == 1`,
		grown(`"aaaaaaaaaaaaaaaa"`, `[a, a].join()`, 11, `a != "" && size(gpus) == 1`),
	} {
		program, err := Compile(source, NodeScope, Bool)
		require.NoError(t, err)
		pace := &Pace{Allowance: 1000}
		_, err = program.Bool(pacedServer(t, "aa", pace))
		require.ErrorIs(t, err, ErrDeferred)
		require.Equal(t, 1, pace.Deferred)
		require.Greater(t, pace.Allowance, -5000, "it stopped early")

		holds, err := program.Bool(pacedServer(t, "aa", &Pace{Slow: atOnce}))
		require.NoError(t, err, "being deferred is not a result that machines share")
		require.True(t, holds)
		holds, err = program.Bool(pacedServer(t, "bb", &Pace{}))
		require.NoError(t, err, "a shared result needs no allowance")
		require.True(t, holds)
	}
}

func TestAResultIsRecalledOnlyForTheSameValues(t *testing.T) {
	program, err := Compile(`nics[0].nic.interfaces[0].mac + node.name + features[?"k"].orValue("")`, NodeScope, String)
	require.NoError(t, err)
	learned := &Results{}
	_, err = program.String(pacedServer(t, "aa", &Pace{Slow: atOnce, Learned: learned}))
	require.NoError(t, err)

	text, err := program.String(pacedServer(t, "aa", &Pace{Known: learned}))
	require.NoError(t, err)
	require.Equal(t, "aaa", text)
	for what, change := range map[string]func(*Input){
		"hardware": func(in *Input) { in.Machine = server(t, "bb").Machine },
		"faults":   func(in *Input) { in.Machine = in.Machine.WithFaults([]*pb.Fault{{Code: "Xid"}}) },
		"node":     func(in *Input) { in.Node = func() *pb.NodeVariable { return &pb.NodeVariable{Name: "b"} } },
		"features": func(in *Input) { in.Features = map[string]string{"k": "v"} },
	} {
		in := pacedServer(t, "aa", &Pace{Known: learned})
		change(in)
		_, err = program.String(in)
		require.ErrorIs(t, err, ErrDeferred, what)
	}
}
