package diff

import (
	"context"
	"slices"

	"github.com/tideline-data/tideline/batchlayer/internal/engine"
	"github.com/tideline-data/tideline/batchlayer/internal/spill"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/operator"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/tableread"
)

// rollUp merges all of an aggregate's groups in a span, and gives the measures that then still have a
// value, by column. A hop's panes are merged and not its windows, so that an event counts once.
func (v *version) rollUp(ctx context.Context, span tableread.Range) (map[int]cell, error) {
	t, totals := v.table, map[int]cell{}
	if t.Kind != plan.Aggregate {
		return totals, nil
	}
	total, columns := withoutKeys(t)
	if len(columns) == 0 {
		return totals, nil
	}
	states := plan.UpTo(len(t.Layout.Types()))[len(t.Layout.Keys):]
	stored := func(add emitFunc) error {
		return engine.ReadBlocks(ctx, v.stored[t.Layout.ID].on(span.Days(v.zone)), func(b *column.Batch) error {
			return add(within(b, t.Layout.Time, span).Pick(states))
		})
	}
	for _, c := range columns {
		totals[c] = absent
	}
	return totals, tableread.Audit(ctx, total, v.zone, tableread.Always, stored, func(b *column.Batch) error {
		for _, row := range b.Sel {
			for i, c := range columns {
				totals[c] = cellAt(b.Cols[i], row)
			}
		}
		return nil
	})
}

// withoutKeys returns an aggregate with a single group, and which of t's columns it has.
func withoutKeys(t *plan.Table) (total *plan.Table, columns []int) {
	total = &plan.Table{Name: t.Name, Kind: plan.Aggregate, Time: -1, Layout: &plan.Layout{States: t.Layout.States, Time: -1, Merges: true, Retracts: t.Layout.Retracts}}
	for c, e := range t.Finish {
		keyed := false
		e = e.Substitute(func(ref plan.Expr) plan.Expr {
			keyed = keyed || ref.Column < len(t.Layout.Keys)
			return plan.Ref(ref.Column-len(t.Layout.Keys), ref.Type)
		})
		if !keyed && tableread.IsMeasure(t, c) {
			total.Columns, total.Finish, columns = append(total.Columns, t.Columns[c]), append(total.Finish, e), append(columns, c)
		}
	}
	return total, columns
}

// within keeps the rows whose column lies in a span, or all if there is no such column.
func within(b *column.Batch, c int, span tableread.Range) *column.Batch {
	if c < 0 {
		return b
	}
	times := b.Cols[c].Ints
	return b.Where(slices.DeleteFunc(slices.Clone(b.Sel), func(row int32) bool { return times[row] < span.From || times[row] >= span.To }))
}

// sums adds up some numeric columns of the rows in blocks.
func (r *run) sums(ctx context.Context, blocks []spill.Block, fields []column.Field, columns []int) ([]cell, error) {
	if len(columns) == 0 {
		return nil, nil
	}
	group := &plan.Node{Inputs: []*plan.Node{{Fields: fields, Read: &plan.Read{Table: "rows"}}}, Group: &plan.Grouping{}}
	for _, c := range columns {
		sum := plan.State{Op: plan.Sum, Input: fields[c].Type}
		group.Group.Parts = append(group.Group.Parts, plan.Part{State: sum, Arg: new(plan.Ref(c, sum.Input))})
		group.Fields = append(group.Fields, column.Field{Type: sum.ResultType()})
	}
	row, err := operator.Run(ctx, group, r.zone, nil, func(ctx context.Context, _ *plan.Node, _ operator.Hints, emit emitFunc) error {
		return engine.ReadBlocks(ctx, blocks, emit)
	})
	if err != nil {
		return nil, err
	}
	cells := make([]cell, len(columns))
	for i, v := range row.Cols {
		cells[i] = cellAt(v, 0)
	}
	return cells, nil
}
