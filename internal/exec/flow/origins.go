package flow

import "github.com/tideline-data/tideline/internal/sql/plan"

// SourceColumn names a column of a source.
type SourceColumn struct{ Source, Column string }

// LookupKeys lists the columns whose values a project's streams look up in a dimension with one key column.
// It returns false if any of them computes its key.
func LookupKeys(p *plan.Project, dimension string) (keys []SourceColumn, copied bool) {
	copied = true
	var follow func(n *plan.Node, c int)
	follow = func(n *plan.Node, c int) {
		if n.Read == nil {
			origins := n.Step().Origins(c)
			copied = copied && len(origins) > 0
			for _, from := range origins {
				follow(n.Inputs[from.Input], from.Column)
			}
		} else if parent := p.Table(n.Read.Table); parent != nil {
			follow(parent.Root, columnsRead(n, parent.Root.Fields)[c])
		} else {
			keys = append(keys, SourceColumn{n.Read.Table, n.Fields[c].Name})
		}
	}
	for _, t := range p.Tables {
		t.Root.Walk(func(n *plan.Node) {
			if t.Kind == plan.Derived || n.Lookup == nil || n.Lookup.Dimension != dimension {
				return
			}
			if key := n.Lookup.Keys[0]; key.IsColumn() {
				follow(n.Inputs[0], key.Column)
			} else {
				copied = false
			}
		})
	}
	return keys, copied
}
