package output

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAListFollowsItsFlags(t *testing.T) {
	for args, want := range map[string]struct{ out, err string }{
		"":                            {out: "NAME\na\n\ntotal\nomitted\n"},
		"-o wide -L example.com/rack": {out: "NAME  UPPER  RACK\na     A      7\n\ntotal\nomitted\n"},
		"--no-headers -L x,y":         {"a  -  -\n", "omitted\n"},
		"-o csv -L example.com/rack":  {"name,upper,example.com/rack\na,A,7\n", "omitted\n"},
		"-o csv --no-headers":         {"a,A\n", "omitted\n"},
	} {
		var stdout, stderr strings.Builder
		command := &cobra.Command{}
		command.SetOut(&stdout)
		command.SetErr(&stderr)
		flags := AddListFlags(command)
		flags.AddLabelFlag(command)
		require.NoError(t, command.ParseFlags(strings.Fields(args)))
		columns := append([]Column[string]{
			{Header: "NAME", Field: "name", Cell: Text(strings.ToLower)},
			{Header: "UPPER", Field: "upper", Wide: true, Cell: Text(strings.ToUpper)},
		}, LabelColumns(flags, func(string) map[string]string { return map[string]string{"example.com/rack": "7"} })...)
		footer := Footer{Summary: func(s *Screen) { s.Linef(Plain, "total") }, Omissions: func(s *Screen) { s.Linef(Plain, "omitted") }}
		require.NoError(t, PrintList(command, flags, []string{"a"}, footer, columns))
		assert.Equal(t, want.out, stdout.String(), args)
		assert.Equal(t, want.err, stderr.String(), args)
	}
}

func TestTextStaysTextInASpreadsheet(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", "＝1": "'＝1", "  =1": "'  =1", "a;=1;+2": "a;'=1;'+2", `a;"=1`: `a;'"=1`,
		"\t=1": `\t=1`, "\r=1": `\r=1`, "a\n=1": `a\n=1`,
		"": "", "ConnectX-7": "ConnectX-7", "a=b; c": "a=b; c", "28.39.1002": "28.39.1002",
	} {
		assert.Equal(t, want, spreadsheetText(text))
	}
}
