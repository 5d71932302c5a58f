package models_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/expr"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// invariants checks what package plan promises of any compiled project.
type invariants struct {
	*testing.T
	project *plan.Project
}

func checkProject(t *testing.T, p *plan.Project) {
	encoded, err := json.Marshal(p)
	require.NoError(t, err)
	stored := &plan.Project{}
	require.NoError(t, json.Unmarshal(encoded, stored))
	tables := stored.Tables
	stored.Tables = nil
	for _, table := range tables { // a table may read only those before it
		invariants{t, stored}.table(table)
		stored.Tables = append(stored.Tables, table)
	}
}

func checkErrors(t *testing.T, err error) {
	for _, part := range diag.Split(err) {
		var e *diag.Error
		require.ErrorAs(t, part, &e)
		require.Positive(t, e.Pos.Line, e.Msg)
		require.Positive(t, e.Pos.Column, e.Msg)
		require.NotEmpty(t, e.Hint, e.Msg)
	}
}

func (v invariants) table(t *plan.Table) {
	require.Regexp(v, "^[0-9a-f]{16}$", t.Hash)
	require.Len(v, t.Measures, len(t.Columns))
	v.node(t.Root, t.Kind != plan.Derived)
	rows := column.Types(t.Root.Fields)
	if t.Kind != plan.Aggregate {
		require.Equal(v, t.Columns, t.Root.Fields[:len(t.Columns)])
	}
	if t.Kind == plan.Derived {
		require.Nil(v, t.Layout)
		return
	}
	require.Equal(v, column.TimestampType, rows[t.Day])
	require.GreaterOrEqual(v, t.Root.Time, 0)
	if t.Grouping != nil {
		rows = v.grouping(t.Grouping, rows)
	}
	if t.Kind == plan.Aggregate {
		require.Equal(v, column.Types(t.Columns), v.exprs(rows, t.Finish...))
	}
	if l := t.Layout; l != nil {
		require.Equal(v, t.Name+"_"+t.Hash, l.ID)
		require.Equal(v, rows[:len(rows)-len(l.States)], column.Types(l.Keys))
		require.True(v, l.Time < 0 && t.Time < 0 || l.Keys[l.Time].Type == column.TimestampType)
		require.Equal(v, t.Root.Retracts, l.Retracts)
		require.True(v, !l.Retracts || t.Grouping.Parts[0] == plan.Part{State: plan.State{Op: plan.Count}})
	}
}

func (v invariants) exprs(input []column.Type, exprs ...plan.Expr) []column.Type {
	types := []column.Type{}
	for _, e := range exprs {
		e.Substitute(func(ref plan.Expr) plan.Expr {
			require.Equal(v, input[ref.Column], ref.Type)
			return ref
		})
		_, err := expr.Compile(e, v.project.Zone)
		require.NoError(v, err)
		types = append(types, e.Type)
	}
	return types
}

func (v invariants) condition(input []column.Type, e *plan.Expr) {
	if e != nil {
		require.Equal(v, column.BoolType, v.exprs(input, *e)[0])
	}
}

func (v invariants) grouping(g *plan.Grouping, input []column.Type) []column.Type {
	types := v.exprs(input, g.Keys...)
	for _, p := range g.Parts {
		if v.condition(input, p.Filter); p.Arg != nil {
			arg := v.exprs(input, *p.Arg)[0]
			require.True(v, p.Op == plan.Count || p.Input == arg)
		}
		types = append(types, p.ResultType())
	}
	return types
}

func (v invariants) node(n *plan.Node, stream bool) {
	input, retracts := []column.Type{}, false
	for _, in := range n.Inputs {
		v.node(in, stream)
		input, retracts = append(input, column.Types(in.Fields)...), retracts || in.Retracts
	}
	require.Equal(v, v.outputs(n, input, stream), column.Types(n.Fields), showStep(n))
	require.False(v, stream && (n.Join != nil || n.Sort != nil))
	require.False(v, !stream && (n.Lookup != nil || n.StreamJoin != nil || n.Session != nil || n.First != nil || n.Upsert != nil))
	if !stream || n.Read != nil {
		return
	}
	if n.Time >= 0 {
		require.Equal(v, column.TimestampType, n.Fields[n.Time].Type)
	}
	if j := n.StreamJoin; j != nil {
		retracts = retracts || j.KeepLeft || j.KeepRight || j.Mark
		require.True(v, n.Time < 0 || n.Inputs[1].Time >= 0 || !j.KeepRight, "a row without a Time")
	} else if n.Lookup != nil {
		require.True(v, n.Lookup.Restates || !retracts)
		retracts = n.Lookup.Restates
	} else if n.Filter == nil && n.Project == nil && n.Union == nil && n.Unnest == nil {
		retracts = true
	}
	require.Equal(v, retracts, n.Retracts)
	for _, in := range n.Inputs {
		require.False(v, n.Step().KeepsState() && v.pins(in), "a step keeps rows that a lookup never restates")
	}
	switch {
	case n.StreamJoin != nil && n.Inputs[0].Time < 0:
		require.Negative(v, n.Time)
	case n.StreamJoin != nil:
		require.Equal(v, len(n.Fields)-1, n.Time)
	case n.Session != nil:
		require.Equal(v, len(input), n.Time)
	case n.Group != nil:
		require.True(v, !n.Inputs[0].Retracts || n.Group.Parts[0] == plan.Part{State: plan.State{Op: plan.Count}})
	case n.Project == nil && n.Upsert == nil:
		require.Equal(v, n.Inputs[0].Time, n.Time)
	}
}

func (v invariants) pins(n *plan.Node) (found bool) {
	n.Walk(func(n *plan.Node) {
		found = found || n.Lookup != nil && !n.Lookup.Restates
		if n.Read != nil && v.project.Table(n.Read.Table) != nil {
			found = found || v.pins(v.project.Table(n.Read.Table).Root)
		}
	})
	return found
}

// outputs works out the types that a node gives.
func (v invariants) outputs(n *plan.Node, input []column.Type, stream bool) []column.Type {
	switch {
	case n.Read != nil:
		return v.read(n, stream)
	case n.Project != nil:
		return v.exprs(input, n.Project.Exprs...)
	case n.Group != nil:
		return v.grouping(n.Group, input)
	case n.Union != nil:
		for _, in := range n.Inputs {
			require.Equal(v, column.Types(n.Fields), column.Types(in.Fields))
		}
		return column.Types(n.Fields)
	case n.Lookup != nil:
		d := v.project.Dimension(n.Lookup.Dimension)
		require.Equal(v, pickTypes(d.Fields(), d.Key), v.exprs(input, n.Lookup.Keys...))
		require.Equal(v, column.TimestampType, input[n.Lookup.Day])
		input = append(input, pickTypes(d.Fields(), n.Lookup.Columns)...)
		v.condition(input, n.Lookup.On)
	case n.Join != nil:
		return v.join(n, *n.Join, input)
	case n.StreamJoin != nil:
		return append(v.join(n, n.StreamJoin.Join, input), column.TimestampType)
	case n.AsOf != nil:
		v.join(n, plan.Join{LeftKeys: append([]int{n.AsOf.LeftAt}, n.AsOf.LeftKeys...), RightKeys: append([]int{n.AsOf.RightAt}, n.AsOf.RightKeys...)}, input)
	case n.Upsert != nil:
		declared := len(input) - len(plan.ChangeFields())
		require.Equal(v, plan.ChangeFields(), n.Inputs[0].Fields[declared:])
		if n.Upsert.History {
			declared += 2
		}
		return input[:declared]
	case n.Unnest != nil:
		input = append(input, v.exprs(input, n.Unnest.List)[0].Element(), column.BigintType)
		v.condition(input, n.Unnest.On)
	case n.Session != nil:
		return append(input, column.TimestampType, column.TimestampType)
	case n.Window != nil:
		return append(input, n.Fields[len(input)].Type)
	}
	v.condition(input, n.Filter)
	return input
}

func pickTypes(fields []column.Field, names []string) []column.Type {
	types := []column.Type{}
	for _, name := range names {
		types = append(types, fields[column.Find(fields, name)].Type)
	}
	return types
}

func (v invariants) join(n *plan.Node, j plan.Join, input []column.Type) []column.Type {
	require.Len(v, j.RightKeys, len(j.LeftKeys))
	for i, left := range j.LeftKeys {
		require.Equal(v, n.Inputs[0].Fields[left].Type, n.Inputs[1].Fields[j.RightKeys[i]].Type)
	}
	if v.condition(input, j.On); j.Mark {
		return append(column.Types(n.Inputs[0].Fields), column.BoolType)
	}
	return input
}

func (v invariants) read(n *plan.Node, stream bool) []column.Type {
	var fields []column.Field
	var time string
	if s := v.project.Source(n.Read.Table); s != nil {
		if fields, time = s.Fields(), s.Time; s.ChangeLog() && stream {
			fields, time = append(fields, plan.ChangeFields()...), plan.CommittedAt
		}
	} else if d := v.project.Dimension(n.Read.Table); d != nil {
		fields = d.Fields()
	} else if t := v.project.Table(n.Read.Table); t != nil && stream {
		require.Equal(v, plan.Detail, t.Kind)
		fields, time = t.Root.Fields, t.Root.Fields[t.Root.Time].Name
	} else if n.Read.Table != "" {
		require.NotNil(v, t, n.Read.Table)
		fields = t.Columns
	}
	if stream {
		require.Equal(v, time, n.Fields[n.Time].Name)
	}
	return pickTypes(fields, column.Names(n.Fields))
}
