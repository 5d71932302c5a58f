package operator

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/tideline-data/tideline/internal/base/memory"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/agg"
	"github.com/tideline-data/tideline/internal/sql/expr"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// Reader gives the rows of a Read node as read.Fields. It calls emit from one
// goroutine at a time, and stops when that fails.
type Reader func(ctx context.Context, read *plan.Node, hints Hints, emit func(*column.Batch) error) error

// Hints say which rows of a node may be left out. They are over its fields.
type Hints struct {
	// Where holds conditions that every row which matters meets.
	Where []plan.Expr
	// Top, if not nil, takes the rows. Its order begins with By, so none beyond its Cutoff matters.
	Top *TopN
	By  plan.Order
}

type runner struct {
	ctx    context.Context
	zone   *calendar.Zone
	reader Reader
	memory *memory.Budget
}

// Run gives the rows of root, in order and all selected. A row on which an
// expression fails is a diag.BadQuery. The result stays charged to budget, which
// may be nil.
//
// Batches stream from the reads upwards. Only groups, the right side of a join,
// the input of a window or a sort, and the result are held. Rows that tie in a sort
// or a ranking are ordered by their columns from left to right, so the order in
// which they are read never decides an answer.
func Run(ctx context.Context, root *plan.Node, zone *calendar.Zone, budget *memory.Budget, read Reader) (*column.Batch, error) {
	r := &runner{ctx: ctx, zone: zone, reader: read, memory: budget}
	result, err := r.collect(root, "the result")
	if err != nil {
		return nil, err
	}
	return result.Batch, nil
}

// Stream is Run for a result that is not held. It passes the rows to emit, in order and on loan.
func Stream(ctx context.Context, root *plan.Node, zone *calendar.Zone, budget *memory.Budget, read Reader, emit SinkFunc) error {
	return (&runner{ctx: ctx, zone: zone, reader: read, memory: budget}).run(root, emit)
}

func (r *runner) collect(n *plan.Node, what string) (*Rows, error) {
	rows := NewRows(column.Types(n.Fields), r.memory.Account(what))
	return rows, r.run(n, rows.Push)
}

func (r *runner) run(n *plan.Node, emit SinkFunc) error { return r.runWith(n, Hints{}, emit) }

// runWith is run below steps that have hints for a Read.
func (r *runner) runWith(n *plan.Node, hints Hints, next SinkFunc) error {
	emit := func(b *column.Batch) error {
		if err := r.ctx.Err(); err != nil || b.Len() == 0 {
			return err
		}
		return inSlices(b, next)
	}
	switch {
	case n.Read != nil && n.Read.Table == "":
		return emit(&column.Batch{N: 1, Sel: column.All(1)})
	case n.Read != nil:
		return r.reader(r.ctx, n, hints, emit)
	case n.Filter != nil:
		return r.filter(n, hints, emit)
	case n.Project != nil:
		return r.project(n, hints, emit)
	case n.Unnest != nil:
		return r.unnest(n, emit)
	case n.Union != nil:
		return r.union(n, emit)
	case n.Group != nil:
		return r.group(n, emit)
	case n.Join != nil:
		return r.join(n, emit)
	case n.AsOf != nil:
		return r.asOf(n, emit)
	case n.Window != nil:
		return r.window(n, emit)
	case n.Sort != nil:
		return r.sort(n, emit)
	}
	return errors.New("the plan has a stream's step where a whole input is read")
}

func (r *runner) filter(n *plan.Node, hints Hints, emit SinkFunc) error {
	f, err := NewFilter(*n.Filter, r.zone, Refuse, emit)
	if err != nil {
		return err
	}
	hints.Where = append(n.Filter.Conjuncts(), hints.Where...)
	return r.runWith(n.Inputs[0], hints, f.Push)
}

func (r *runner) project(n *plan.Node, above Hints, emit SinkFunc) error {
	c, err := newColumns(n.Project.Exprs, r.zone, Refuse)
	if err != nil {
		return err
	}
	c.text = r.memory.Account("the text that it computes")
	defer c.text.Release()
	var hints Hints
	if above.Top != nil && n.Project.Exprs[above.By.Column].IsColumn() {
		hints.Top, hints.By = above.Top, above.By
		hints.By.Column = n.Project.Exprs[above.By.Column].Column
	}
	return r.runWith(n.Inputs[0], hints, (&project{columns: c, next: emit}).Push)
}

func (r *runner) union(n *plan.Node, emit SinkFunc) error {
	for _, input := range n.Inputs {
		if err := r.run(input, emit); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) group(n *plan.Node, emit SinkFunc) error {
	grouper, err := agg.NewGrouper(n.Group, r.zone)
	if err != nil {
		return err
	}
	held := r.memory.Account("the groups")
	defer held.Release()
	var failed expr.Failures
	err = r.run(n.Inputs[0], func(b *column.Batch) error {
		return cmp.Or(grouper.Push(b, &failed), failed.Err(), held.Set(grouper.Bytes()))
	})
	if err != nil {
		return err
	}
	if len(n.Group.Keys) > 0 || grouper.Groups() > 0 {
		return grouper.Drain(true, emit)
	}
	var row []column.Value
	for _, state := range n.Group.States() {
		row = append(row, agg.Empty(state))
	}
	out := column.NewBatch(column.Types(n.Fields))
	out.AppendValues(row...)
	return emit(out)
}

// emitRows gives rows of src in the order listed, a batch at a time.
func emitRows(src *column.Batch, rows []int32, emit SinkFunc) error {
	out := column.NewBatch(src.Types())
	for chunk := range slices.Chunk(rows, column.BatchRows) {
		out.Reset()
		out.AppendRows(src, chunk)
		if err := emit(out); err != nil {
			return err
		}
	}
	return nil
}
