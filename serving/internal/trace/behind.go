package trace

import (
	"context"
	"slices"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/operator"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// mark follows some of r's rows down to the leaves, and notes what it finds there.
func (t *Tracer) mark(ctx context.Context, r *result, rows *column.Batch) error {
	if r.wanted == nil {
		r.wanted = make([]bool, r.all.N)
	}
	if rows = where(rows, func(row int32) bool { return !r.wanted[row] }); rows.Len() == 0 {
		return nil
	}
	for _, row := range rows.Sel {
		r.wanted[row] = true
	}
	if r.traced != nil {
		before := r.traced.rows.N
		err := r.traced.add(r.identities.Where(rows.Sel))
		t.found += r.traced.rows.N - before
		return err
	}
	if r.Lookup != nil {
		if err := t.noteLookups(ctx, r.Node, rows); err != nil {
			return err
		}
	}
	var inputs []*column.Batch
	err := t.briefly(func() (err error) { inputs, err = t.behind(ctx, r, rows); return err })
	for side := 0; err == nil && side < len(inputs); side++ {
		err = t.mark(ctx, r.from[side], inputs[side])
	}
	return err
}

// behind returns, of each input, the rows that some rows of r come from. They are found by their values:
// two rows that agree on all that a step takes from them are behind the same rows.
func (t *Tracer) behind(ctx context.Context, r *result, rows *column.Batch) (inputs []*column.Batch, err error) {
	if r.Session != nil {
		if rows, err = t.sessionsOf(r, rows); err != nil {
			return nil, err
		}
	}
	for side, input := range r.from {
		found, err := t.lookalikes(input.rows, rows, made(r.node, side))
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, found)
	}
	switch j := joinOf(r.node); {
	case r.Window != nil:
		inputs[0] = frames(r.Window, r.from[0].rows, inputs[0])
	case r.Process != nil: // it may remember any event of the key
		inputs[0], err = t.lookalikes(r.from[0].rows, rows, separate(r.node, 0))
	case r.Upsert != nil:
		inputs[0], err = t.versions(r, rows, inputs[0])
	case j != nil && j.Mark:
		inputs[1], err = t.partnersOfMarked(ctx, r, inputs[0])
	}
	return inputs, err
}

// lookalikes returns those of candidates that agree with one of rows on the columns that m maps.
func (t *Tracer) lookalikes(candidates, rows *column.Batch, m mapping) (*column.Batch, error) {
	var exprs []plan.Expr
	var columns []int
	for c := range rows.Cols {
		if e, ok := m(c); ok {
			exprs, columns = append(exprs, e), append(columns, c)
		}
	}
	d, err := t.matching(exprs, rows.Pick(columns))
	if err != nil {
		return nil, err
	}
	return t.filter(candidates, d)
}

// sessionsOf returns all the rows of the sessions that some rows of r are in.
func (t *Tracer) sessionsOf(r *result, rows *column.Batch) (*column.Batch, error) {
	return t.lookalikes(r.all, rows, func(c int) (plan.Expr, bool) {
		return plan.Ref(c, r.Fields[c].Type), c == r.Time || slices.Contains(r.Session.Keys, c)
	})
}

// partnersOfMarked runs an EXISTS as the inner join that it stands for, and returns the right rows that some left ones meet.
func (t *Tracer) partnersOfMarked(ctx context.Context, r *result, left *column.Batch) (*column.Batch, error) {
	if j := r.StreamJoin; joinOf(r.node).On == nil && (j == nil || j.Low <= calendar.Earliest && j.High >= calendar.Latest) {
		partners, err := t.partners(r.node, 0, left) // equal keys are all it takes, so no pair need be made
		if err != nil {
			return nil, err
		}
		return t.filter(r.from[1].rows, partners)
	}
	inner, step := *r.node, *r.Node
	inner.Node, step.Fields = &step, slices.Concat(r.Inputs[0].Fields, r.Inputs[1].Fields)
	if r.StreamJoin != nil {
		step.StreamJoin, step.Fields = new(*r.StreamJoin), operator.PairFields(r.Node)
	} else {
		step.Join = new(*r.Join)
	}
	joinOf(&inner).Mark = false
	paired, err := t.apply(ctx, &inner, demand{}, &result{rows: left}, r.from[1])
	if err != nil {
		return nil, err
	}
	return t.lookalikes(r.from[1].rows, paired.rows, made(&inner, 1))
}

// versions narrows the messages of some rows' ids to those that the rows' values come from.
func (t *Tracer) versions(r *result, rows, messages *column.Batch) (*column.Batch, error) {
	fields := r.Inputs[0].Fields
	if r.Upsert.History {
		committed := plan.Ref(column.Find(fields, plan.CommittedAt), column.TimestampType)
		return t.lookalikes(messages, rows, func(c int) (plan.Expr, bool) {
			if c == len(r.Fields)-1 {
				return committed, true
			}
			return made(r.node, 0)(c)
		})
	}
	byID, ids := map[string][]int32{}, messages.Pick(r.Upsert.ID).Cols
	for _, row := range messages.Sel {
		id := string(column.AppendKey(nil, ids, row))
		byID[id] = append(byID[id], row)
	}
	versions, needed := operator.NewVersions(fields, messages), make([]bool, messages.N)
	for _, all := range byID {
		current, err := versions.AddCurrent(all)
		if err != nil {
			return nil, err
		}
		for _, row := range current {
			if row >= 0 {
				needed[row] = true
			}
		}
	}
	return where(messages, func(row int32) bool { return needed[row] }), nil
}

// frames returns some rows of a window function's input, and those that their results depend on.
func frames(w *plan.Window, input, rows *column.Batch) *column.Batch {
	var order []plan.Order
	for _, c := range w.Partition {
		order = append(order, plan.Order{Column: c})
	}
	order = append(order, w.Order...)
	numbers := column.NewVector(column.BigintType, input.N)
	for _, row := range input.Sel {
		numbers.Ints[row] = int64(row)
	}
	sorted := operator.Sort(&column.Batch{Cols: append(slices.Clip(input.Cols), numbers), N: input.N, Sel: input.Sel}, order)
	original := sorted.Cols[len(input.Cols)].Ints
	// runEnd gives the end of the rows from one on that tie in some keys.
	runEnd := func(from int, keys []plan.Order) int {
		to := from + 1
		for to < sorted.N && !slices.ContainsFunc(keys, func(o plan.Order) bool {
			return column.Compare(sorted.Cols[o.Column], from, sorted.Cols[o.Column], to) != 0
		}) {
			to++
		}
		return to
	}
	opened := make([]int, sorted.N+1) // the frames that start at a row, less those that have ended
	for at, first, end, peersEnd := 0, 0, 0, 0; at < sorted.N; at++ {
		if at == end {
			first, end = at, runEnd(at, order[:len(w.Partition)])
		}
		if at == peersEnd {
			peersEnd = runEnd(at, order)
		}
		if _, chosen := slices.BinarySearch(rows.Sel, int32(original[at])); chosen {
			before, after := frameOf(w, int64(at-first), int64(peersEnd-1-at), int64(end-1-at))
			opened[at-int(min(max(before, 0), int64(at-first)))]++
			opened[at+int(min(max(after, 0), int64(end-1-at)))+1]--
		}
	}
	needed, open := make([]bool, input.N), 0
	for at, row := range original {
		open += opened[at]
		needed[row] = open > 0
	}
	return where(input, func(row int32) bool { return needed[row] })
}

// frameOf says how many rows on either side of one decide its result, given how many
// come before it, how many of its peers follow it, and how many rows do.
func frameOf(w *plan.Window, earlier, peers, later int64) (before, after int64) {
	switch {
	case w.Func == "lag":
		return w.N, -w.N
	case w.Func == "lead":
		return -w.N, w.N
	case w.Func == "ntile":
		return earlier, later
	case w.Func == "row_number" || w.Func == "rank" || w.Func == "dense_rank":
		return earlier, 0
	case w.Frame != nil:
		return -w.Frame.From, w.Frame.To
	}
	return earlier, peers
}
