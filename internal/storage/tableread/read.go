package tableread

import (
	"context"
	"slices"

	"github.com/tideline-data/tideline/internal/base/memory"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/operator"
	"github.com/tideline-data/tideline/internal/sql/agg"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// maxStarts is the most widened buckets that are sent to a warehouse.
const maxStarts = 4096

// emitFunc takes batches on loan.
type emitFunc = func(*column.Batch) error

// Rows is a source of rows, which it passes to emit on loan.
type Rows func(emit func(*column.Batch) error) error

// Read passes the result for the rows in segments, which must be those of Days, to
// emit: in no order, and on loan.
func (r *Reader) Read(ctx context.Context, w store.Warehouse, segments []store.Segment, emit func(*column.Batch) error) error {
	given := 0
	result, err := operator.Select(r.after, r.output, r.Zone, func(b *column.Batch) error {
		given += b.Len()
		return emit(b)
	})
	if err != nil {
		return err
	}
	found := false
	merged := r.living(func(b *column.Batch) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		found = found || b.Len() > 0
		return result(r.withEnd(b))
	})
	switch {
	case len(segments) == 0 || r.Range.Empty():
	case r.wantsFirstBuckets():
		err = r.firstBuckets(ctx, w, segments, merged, &given)
	case r.sliced():
		err = r.inSlices(segments, func(slice Range, segments []store.Segment) (int, error) {
			err := r.merge(ctx, w, slice, segments, merged)
			return given, err
		})
	default:
		err = r.merge(ctx, w, r.stored(), segments, merged)
	}
	if err == nil && !found && r.isTotal() {
		return result(r.emptyGroup())
	}
	return err
}

// isTotal reports whether SQL would give one row even for no input.
func (r *Reader) isTotal() bool {
	return r.Table.Kind == plan.Aggregate && (len(r.layout.Keys) == 0 || r.RollUp && len(r.By) == 0)
}

func (r *Reader) emptyGroup() *column.Batch {
	b := &column.Batch{}
	add := func(t column.Type, x column.Value) {
		v := column.NewVector(t, 0)
		v.Append(x)
		b.Cols = append(b.Cols, v)
	}
	for _, e := range r.groups { // the one window of a hop
		add(e.Type, column.Value{Int: r.Range.From, Null: !r.hop})
	}
	for _, s := range r.chosenStates() {
		add(s.ResultType(), agg.Empty(s))
	}
	b.SelectAll(1)
	return b
}

func (r *Reader) chosenStates() []plan.State {
	states := make([]plan.State, len(r.states))
	for i, s := range r.states {
		states[i] = r.layout.States[s]
	}
	return states
}

func (r *Reader) groupTypes() []column.Type {
	types := make([]column.Type, len(r.groups))
	for i, e := range r.groups {
		types[i] = e.Type
	}
	return types
}

// merge gives merged rows with finished states.
func (r *Reader) merge(ctx context.Context, w store.Warehouse, stored Range, segments []store.Segment, emit emitFunc) error {
	scan, whole := r.scan(stored, segments)
	through := func(next emitFunc) error {
		grouped, err := r.grouping(scan, next)
		if err != nil {
			return err
		}
		return w.Scan(ctx, scan, grouped)
	}
	switch {
	case r.hop:
		return r.windows(ctx, through, emit)
	case whole:
		return through(emit)
	}
	return r.mergeStates(through, true, emit)
}

// mergeStates gives one row for each group of rows.
func (r *Reader) mergeStates(rows Rows, finish bool, emit emitFunc) error {
	merger, held := agg.NewMerger(r.groupTypes(), r.chosenStates()), r.account()
	defer held.Release()
	err := rows(func(b *column.Batch) error {
		if err := merger.Push(b); err != nil {
			return err
		}
		return held.Set(merger.Bytes())
	})
	if err != nil {
		return err
	}
	return merger.Drain(finish, emit)
}

func (r *Reader) account() *memory.Account {
	return r.Memory.Account("the groups of " + r.Table.Model())
}

// scan returns what to ask of the warehouse, and whether that leaves nothing to merge.
func (r *Reader) scan(stored Range, segments []store.Segment) (scan store.Scan, whole bool) {
	scan = store.Scan{
		Layout: r.layout, Segments: segments, From: stored.From, To: stored.To,
		Where: r.pushed, Keys: columnsOf(slices.Concat(r.groups, r.before)...), States: r.states, Memory: r.Memory,
	}
	if !r.layout.Merges {
		if len(r.before) == 0 && r.Limit > 0 {
			scan.Limit = r.Limit
			for _, o := range r.Order {
				o.Column = slices.Index(scan.Keys, r.Columns[o.Column])
				scan.Order = append(scan.Order, o)
			}
		}
		return scan, true
	}
	whole = !r.hop && !slices.ContainsFunc(scan.Keys, func(key int) bool { return r.groupOf(key) < 0 })
	if r.coarser() {
		if !slices.ContainsFunc(r.before, r.readsTime) && !slices.ContainsFunc(r.groups, r.readsTime) {
			scan.Starts = r.starts(segments)
		}
		whole = whole && scan.Starts != nil
	}
	scan.Finish = whole
	return scan, whole
}

func (r *Reader) grain() calendar.Bucket { return calendar.Bucket{Unit: r.Grain} }

func (r *Reader) coarser() bool { return r.Grain != "" && r.grain() != r.Table.Bucket }

// readsTime reports whether e needs the time key as it is stored.
func (r *Reader) readsTime(e plan.Expr) bool { return !e.IsColumn() && uses(e, r.layout.Time) }

// starts lists the widened buckets of the segments' days, or nothing if they are many.
func (r *Reader) starts(segments []store.Segment) (starts []int64) {
	days := daysOf(segments)
	span := r.Range.Intersect(Range{From: r.Zone.Start(days.From), To: r.Zone.Start(days.To)})
	for at := r.grain().Floor(r.Zone, span.From); at < span.To; _, at = r.grain().Span(r.Zone, at) {
		if starts = append(starts, at); len(starts) > maxStarts {
			return nil
		}
	}
	return starts
}

// grouping turns what a scan gives into groups and then states.
func (r *Reader) grouping(scan store.Scan, next emitFunc) (emitFunc, error) {
	overScan := func(exprs []plan.Expr) (moved []plan.Expr) {
		for _, e := range exprs {
			moved = append(moved, e.Substitute(func(ref plan.Expr) plan.Expr {
				return plan.Ref(slices.Index(scan.Keys, ref.Column), ref.Type)
			}))
		}
		return moved
	}
	exprs := overScan(r.groups)
	for i, s := range r.chosenStates() {
		t := s.StoredType()
		if scan.Finish {
			t = s.ResultType()
		}
		exprs = append(exprs, plan.Ref(len(scan.Keys)+i, t))
	}
	if r.coarser() && scan.Starts == nil {
		next = r.widening(next)
	}
	return operator.Select(overScan(r.before), exprs, r.Zone, next)
}

// widening replaces the time of each group with the start of its widened bucket.
func (r *Reader) widening(next emitFunc) emitFunc {
	at, wide := r.groupOf(r.layout.Time), column.NewVector(column.TimestampType, 0)
	return func(b *column.Batch) error {
		wide.Resize(b.N)
		var start, end int64
		for _, row := range b.Sel {
			if t := b.Cols[at].Ints[row]; t < start || t >= end {
				start, end = r.grain().Span(r.Zone, t)
			}
			wide.Ints[row] = start
		}
		view := &column.Batch{Cols: slices.Clone(b.Cols), N: b.N, Sel: b.Sel}
		view.Cols[at] = wide
		return next(view)
	}
}

// withEnd adds the end of each widened bucket.
func (r *Reader) withEnd(b *column.Batch) *column.Batch {
	if r.Grain == "" {
		return b
	}
	starts, ends := b.Cols[r.groupOf(r.layout.Time)], column.NewVector(column.TimestampType, b.N)
	for _, row := range b.Sel {
		_, ends.Ints[row] = r.grain().Span(r.Zone, starts.Ints[row])
	}
	return &column.Batch{Cols: append(slices.Clip(b.Cols), ends), N: b.N, Sel: b.Sel}
}

// living drops the groups whose rows were all taken back, and repeats each row of a
// detail table as often as it counts.
func (r *Reader) living(next emitFunc) emitFunc {
	if !r.layout.Retracts {
		return next
	}
	var rows []int32
	if r.Table.Kind == plan.Aggregate {
		return func(b *column.Batch) error {
			counts := b.Cols[len(r.groups)].Ints
			rows = slices.DeleteFunc(append(rows[:0], b.Sel...), func(row int32) bool { return counts[row] == 0 || counts[row] < 0 && !r.audit })
			return next(b.Where(rows))
		}
	}
	copies := column.NewBatch(append(r.groupTypes(), column.BigintType))
	flush := func(b *column.Batch) error {
		copies.Reset()
		copies.AppendRows(b, rows)
		rows = rows[:0]
		return next(copies)
	}
	return func(b *column.Batch) error {
		for _, row := range b.Sel {
			for range b.Cols[len(r.groups)].Ints[row] {
				if rows = append(rows, row); len(rows) == column.BatchRows {
					if err := flush(b); err != nil {
						return err
					}
				}
			}
		}
		return flush(b)
	}
}
