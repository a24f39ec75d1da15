package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

type metric struct {
	name, kind, help string
	labels           []string
}

// writeMetrics finds the metrics in the source code, because a scrape leaves out a metric that has no series yet.
func writeMetrics(p *page) error {
	p.block("# Metrics")
	p.block("Every service also has the standard `go_`, `process_` and `grpc_server_` metrics.")
	for _, service := range []string{"probe", "planner", "executor", "provisioner"} {
		metrics, err := metricsUnder(filepath.Join("services", service))
		if err != nil {
			return err
		}
		if len(metrics) == 0 {
			continue
		}
		p.block("## muster-%s", service)
		p.table("Name", "Type", "Labels", "Meaning")
		for _, m := range slices.SortedFunc(slices.Values(metrics), func(a, b metric) int { return cmp.Compare(a.name, b.name) }) {
			p.row(code(m.name), m.kind, code(m.labels...), prose(m.help))
		}
	}
	return nil
}

func metricsUnder(dir string) (metrics []metric, err error) {
	err = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if m, ok := declaredBy(node); ok {
				if m.name == "" || m.help == "" {
					return fmt.Errorf("%s: a metric's name and help must be string literals", path)
				}
				metrics = append(metrics, m)
			}
		}
		return nil
	})
	return metrics, err
}

// declaredBy returns the metric that a syntax node declares, if any. It recognises prometheus.NewDesc, and any call
// whose first argument is an options literal such as prometheus.GaugeOpts.
func declaredBy(node ast.Node) (m metric, ok bool) {
	call, _ := node.(*ast.CallExpr)
	if call == nil || len(call.Args) == 0 {
		return m, false
	}
	if fromPrometheus(call.Fun) == "NewDesc" {
		m = metric{name: text(call.Args[0]), kind: "gauge", help: text(call.Args[1]), labels: texts(call.Args[2])}
		if strings.HasSuffix(m.name, "_total") {
			m.kind = "counter"
		}
		return m, true
	}
	options, _ := call.Args[0].(*ast.CompositeLit)
	if options == nil {
		return m, false
	}
	kind, ok := strings.CutSuffix(fromPrometheus(options.Type), "Opts")
	if !ok {
		return m, false
	}
	fields := map[string]string{}
	for _, element := range options.Elts {
		field := element.(*ast.KeyValueExpr)
		fields[fmt.Sprint(field.Key)] = text(field.Value)
	}
	m = metric{name: fields["Name"], kind: strings.ToLower(kind), help: fields["Help"]}
	if len(call.Args) > 1 {
		m.labels = texts(call.Args[1])
	}
	return m, true
}

func fromPrometheus(expression ast.Expr) (name string) {
	if selector, ok := expression.(*ast.SelectorExpr); ok && fmt.Sprint(selector.X) == "prometheus" {
		return selector.Sel.Name
	}
	return ""
}

func text(expression ast.Expr) (value string) {
	if literal, ok := expression.(*ast.BasicLit); ok {
		value, _ = strconv.Unquote(literal.Value)
	}
	return value
}

func texts(expression ast.Expr) (values []string) {
	if list, ok := expression.(*ast.CompositeLit); ok {
		for _, element := range list.Elts {
			values = append(values, text(element))
		}
	}
	return values
}
