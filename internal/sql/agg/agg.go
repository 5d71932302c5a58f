// Package agg is hash aggregation over column batches. A Grouper turns rows into
// states and a Merger merges states; either gives the states or their results.
//
// However rows are divided among Groupers, and in whatever order the states are
// merged, the result is the same: exactly for counts, exact sums, extremes, sets
// and sketches, and up to rounding for sums and variances of doubles.
//
// Groups are numbered as they appear, and each state is a few flat arrays indexed
// by that number. The sets of all groups share one table of (group, value) pairs.
// A table per group lost: most groups have a handful of values, and would cost an
// allocation each. Nothing is allocated before the first row, and nothing locks.
package agg

import (
	"errors"

	"slices"
	"sync"

	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/expr"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// batchBytes is the amount of text at which an output batch ends.
const batchBytes = 1 << 20

// input is values, or states, on their way into an accumulator.
type input struct {
	rows    []int32        // those that count; none of them is NULL
	groups  []int32        // by row
	values  *column.Vector // nil for count(*)
	weights []int64        // by row: how many times it counts; nil for once each
}

func (in input) weight(row int32) int64 {
	if in.weights == nil {
		return 1
	}
	return in.weights[row]
}

// accumulator holds one state for every group.
type accumulator interface {
	// grow makes room for groups up to n.
	grow(n int)
	add(in input)
	merge(in input) error
	// seal comes after the last input, and before state or result as finish says.
	seal(finish bool)
	// state appends a piece of a group's state and reports whether more follow.
	// Once none is left it appends a state that changes nothing in a merge.
	state(out *output, group int32, first bool) (more bool)
	result(out *output, group int32) error
	bytes() int
	reset()
}

// output is a column being drained into.
type output struct {
	*column.Vector
	arena arena
	buf   []byte // for building one state
}

func (o *output) appendBytes(data []byte) { o.AppendText(o.arena.keep(column.String(data))) }

func newAccumulator(s plan.State) accumulator {
	switch {
	case s.Op == plan.List:
		return &list{collection: newCollection(s), once: s.Once}
	case s.Bag:
		return &bag{collection: newCollection(s), of: s}
	case s.Op == plan.Count:
		return &count{}
	case s.Op == plan.Sum && s.Input.Kind == column.Double:
		return &floatSum{}
	case s.Op == plan.Sum:
		return &exactSum{}
	case s.Op == plan.Min || s.Op == plan.Max:
		return newExtreme(s)
	case s.Op == plan.Distinct:
		return &distinct{newCollection(s)}
	case s.Op == plan.Estimate:
		return &estimate{collection: newCollection(s)}
	case s.Op == plan.Quantile:
		return &quantile{collection: newCollection(s), q: s.Param}
	case s.Op == plan.Variance:
		return &variance{correction: s.Param}
	case s.Op == plan.Covariance || s.Op == plan.Correlation:
		return newCovariance(s)
	case s.Op == plan.PercentileDisc || s.Op == plan.PercentileCont:
		return newPercentile(s)
	}
	panic("agg: unknown state " + string(s.Op))
}

// Empty is the finished result of a state over no rows.
func Empty(s plan.State) column.Value {
	return column.Value{Null: s.Op != plan.Count && s.Op != plan.Distinct && s.Op != plan.Estimate}
}

// table is what a Grouper and a Merger have in common.
type table struct {
	keys   keyTable
	states []plan.State
	accs   []accumulator
}

func newTable(keys []column.Type, states []plan.State) table {
	t := table{keys: keyTable{cols: column.NewBatch(keys).Cols}, states: states, accs: make([]accumulator, len(states))}
	for i, s := range states {
		t.accs[i] = newAccumulator(s)
	}
	return t
}

// Groups is the number of groups held.
func (t *table) Groups() int { return t.keys.n }

// Bytes estimates the memory that the groups take. It is 0 after Drain.
func (t *table) Bytes() int {
	size := t.keys.bytes()
	for _, acc := range t.accs {
		size += acc.bytes()
	}
	return size
}

// assign sets s.groups for the rows, of n in all, and adds the groups that are new.
func (t *table) assign(keys []*column.Vector, n int, rows []int32, s *scratch) {
	s.groups = sized(s.groups, n)
	t.keys.assign(keys, rows, s)
	for _, acc := range t.accs {
		acc.grow(t.keys.n)
	}
}

// Drain passes the groups to emit in the order in which they appeared, as keys
// and then states, or their results if finish is set. The batches are on loan.
// Even on failure it leaves no group behind, and it keeps its memory.
//
// An unfinished group takes several rows if it has a huge set, or a sum of over
// 38 digits, which further states may yet bring back. Finishing such a sum fails.
func (t *table) Drain(finish bool, emit func(*column.Batch) error) error {
	return t.drain(finish, nil, emit)
}

// Finish is Drain with results, in which a sum that overflows is NULL and fails only
// its group: while emit runs, failed lists those rows of the batch.
func (t *table) Finish(failed *expr.Failures, emit func(*column.Batch) error) error {
	return t.drain(true, failed, func(b *column.Batch) error {
		defer failed.Reset()
		return emit(b)
	})
}

func (t *table) drain(finish bool, failed *expr.Failures, emit func(*column.Batch) error) error {
	if t.keys.n == 0 {
		return nil
	}
	defer t.reset()
	d := newDrain(t, finish, emit)
	d.failed = failed
	for group := range int32(t.keys.n) {
		if err := d.group(group); err != nil {
			return err
		}
	}
	return d.flush()
}

func (t *table) reset() {
	t.keys.reset()
	for _, acc := range t.accs {
		acc.reset()
	}
}

// drain is a Drain in progress.
type drain struct {
	*table
	finish bool
	failed *expr.Failures // nil if an overflow ends the drain
	emit   func(*column.Batch) error
	batch  *column.Batch
	outs   []output
	texts  []*column.Vector // those of outs that hold text
	groups []int32          // of the rows in outs
	size   int
}

func newDrain(t *table, finish bool, emit func(*column.Batch) error) *drain {
	rows := min(t.keys.n, column.BatchRows)
	d := &drain{table: t, finish: finish, emit: emit, batch: &column.Batch{}, groups: make([]int32, 0, rows)}
	for _, key := range t.keys.cols {
		d.batch.Cols = append(d.batch.Cols, column.NewVector(key.Type, rows))
	}
	for i, s := range t.states {
		t.accs[i].seal(finish)
		typ := s.StoredType()
		if finish {
			typ = s.ResultType()
		}
		v := column.NewVector(typ, rows)
		d.batch.Cols, d.outs = append(d.batch.Cols, v), append(d.outs, output{Vector: v})
		if typ.Kind == column.Text {
			d.texts = append(d.texts, v)
		}
	}
	d.batch.Reset()
	return d
}

func (d *drain) group(group int32) error {
	for first, more := true, true; more; first = false {
		more = false
		for i, acc := range d.accs {
			if !d.finish {
				more = acc.state(&d.outs[i], group, first) || more
			} else if err := acc.result(&d.outs[i], group); d.failed != nil && errors.Is(err, ErrOverflow) {
				d.outs[i].Set(len(d.groups), column.Value{Null: true})
				d.failed.Add(int32(len(d.groups)), err.Error())
			} else if err != nil {
				return err
			}
		}
		if err := d.endRow(group); err != nil {
			return err
		}
	}
	return nil
}

func (d *drain) endRow(group int32) error {
	d.size += d.keys.textBytes(group)
	for _, v := range d.texts {
		d.size += len(v.Texts[len(d.groups)])
	}
	d.groups = append(d.groups, group)
	if len(d.groups) < column.BatchRows && d.size < batchBytes {
		return nil
	}
	return d.flush()
}

func (d *drain) flush() error {
	if len(d.groups) == 0 {
		return nil
	}
	for i, key := range d.keys.cols {
		d.batch.Cols[i].AppendRows(key, d.groups)
	}
	d.batch.SelectAll(len(d.groups))
	err := d.emit(d.batch)
	d.batch.Reset()
	d.groups, d.size = d.groups[:0], 0
	return err
}

// scratch is working memory for one call. It is pooled, so that hundreds of idle
// tables do not each hold their own.
type scratch struct {
	groups, rows []int32
	hashes       []uint64
	weights      []int64
	items        items
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func borrow() *scratch      { return scratches.Get().(*scratch) }
func (s *scratch) release() { scratches.Put(s) }

// present returns those of rows that are not NULL in v.
func (s *scratch) present(v *column.Vector, rows []int32) []int32 {
	if len(rows) == 0 || !v.HasNulls() {
		return rows
	}
	s.rows = sized(s.rows, len(rows))
	n := 0
	for _, row := range rows {
		s.rows[n] = row
		if !v.Nulls[row] {
			n++
		}
	}
	return s.rows[:n]
}

// sized returns n elements of any value, in the memory of s if they fit.
func sized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// extended adds zero values to s until it has n.
func extended[T any](s []T, n int) []T {
	old := len(s)
	s = reserved(s, n-old)[:n]
	clear(s[old:])
	return s
}

// reserved makes room for n more elements. It doubles, where append would copy a
// large array over and over to add a quarter.
func reserved[T any](s []T, n int) []T {
	if len(s)+n <= cap(s) {
		return s
	}
	return append(make([]T, 0, max(len(s)+n, 2*len(s))), s...)
}

// arena copies strings into chunks that are never written over.
type arena struct{ chunk []byte }

func (a *arena) keep(s string) string {
	if len(s) > cap(a.chunk)-len(a.chunk) {
		a.chunk = make([]byte, 0, max(len(s), min(2*cap(a.chunk)+64, 64<<10)))
	}
	a.chunk = append(a.chunk, s...)
	return column.String(a.chunk[len(a.chunk)-len(s):])
}
