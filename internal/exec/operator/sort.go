package operator

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/tideline-data/tideline/internal/base/memory"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// Sort gives a copy of b's rows in order. The columns, from left to right, break ties.
func Sort(b *column.Batch, order []plan.Order) *column.Batch { return sortedCopy(b, order, b.Len()) }

func sortedCopy(b *column.Batch, order []plan.Order, most int) *column.Batch {
	rows, _ := sortedRows(context.Background(), b, order) // only cancellation fails it
	out := column.NewBatch(b.Types())
	out.AppendRows(b, rows[:min(most, len(rows))])
	return out
}

func sortedRows(ctx context.Context, b *column.Batch, order []plan.Order) (rows []int32, err error) {
	const checkEvery = 1 << 16
	order = totalOrder(order, len(b.Cols))
	rows, comparisons := slices.Clone(b.Sel), 0
	slices.SortFunc(rows, func(i, j int32) int {
		if comparisons++; comparisons%checkEvery == 0 {
			err = ctx.Err()
		}
		if err != nil {
			return 0 // with all rows equal, the sort ends in one pass
		}
		return cmp.Or(compareInOrder(b, i, b, j, order), cmp.Compare(i, j))
	})
	return rows, err
}

func totalOrder(order []plan.Order, columns int) []plan.Order {
	total := slices.Clone(order)
	for c := range columns {
		if !slices.ContainsFunc(order, func(o plan.Order) bool { return o.Column == c }) {
			total = append(total, plan.Order{Column: c})
		}
	}
	return total
}

func compareInOrder(a *column.Batch, i int32, b *column.Batch, j int32, order []plan.Order) int {
	for _, o := range order {
		x, y := a.Cols[o.Column], b.Cols[o.Column]
		sign := column.Compare(x, int(i), y, int(j))
		if sign == 0 {
			continue
		}
		if hasNull := x.Nulls[i] || y.Nulls[j]; hasNull && o.NullsFirst || !hasNull && o.Descending {
			return -sign
		}
		return sign
	}
	return 0
}

func (r *runner) sort(n *plan.Node, emit SinkFunc) error {
	s := n.Sort
	if s.Limit == 0 {
		return nil
	}
	if len(s.Order) == 0 && passesOrderOn(n.Inputs[0]) {
		return r.limit(n, emit)
	}
	wanted := math.MaxInt32
	if s.Limit > 0 {
		wanted = int(min(min(s.Offset, math.MaxInt32)+min(s.Limit, math.MaxInt32), math.MaxInt32))
	}
	top := NewTopN(column.Types(n.Fields), totalOrder(s.Order, len(n.Fields)), wanted, r.memory.Account("the rows to sort"))
	top.ctx = r.ctx
	defer top.held.Release()
	var hints Hints
	if s.Limit > 0 && len(s.Order) > 0 {
		hints.Top, hints.By = top, s.Order[0]
	}
	if err := r.runWith(n.Inputs[0], hints, top.Push); err != nil {
		return err
	}
	rows, err := sortedRows(r.ctx, top.held.Batch, s.Order)
	if err != nil {
		return err
	}
	return emitRows(top.held.Batch, rows[min(s.Offset, int64(len(rows))):min(wanted, len(rows))], emit)
}

// TopN keeps the first rows of any input, in memory for about twice as many.
type TopN struct {
	ctx        context.Context
	held       *Rows
	order      []plan.Order
	wanted     int
	trimmed    bool // the first wanted of held are sorted, and have displaced others
	contenders []int32
}

// NewTopN returns a TopN that breaks ties as Sort does. With no order it keeps the rows that come first.
func NewTopN(types []column.Type, order []plan.Order, wanted int, held *memory.Account) *TopN {
	if len(order) > 0 {
		order = totalOrder(order, len(types))
	}
	return &TopN{ctx: context.Background(), held: NewRows(types, held), order: order, wanted: wanted}
}

// Push implements Sink.
func (t *TopN) Push(b *column.Batch) error {
	if len(t.order) == 0 {
		return t.held.append(b, b.Sel[:min(b.Len(), t.wanted-t.held.N)])
	}
	t.contenders = append(t.contenders[:0], b.Sel...)
	if t.trimmed {
		t.contenders = slices.DeleteFunc(t.contenders, func(row int32) bool {
			return compareInOrder(b, row, t.held.Batch, int32(t.wanted-1), t.order) >= 0
		})
	}
	if err := t.held.append(b, t.contenders); err != nil || t.held.N/2 < t.wanted {
		return err
	}
	rows, err := sortedRows(t.ctx, t.held.Batch, t.order)
	if err != nil {
		return err
	}
	t.trimmed = true
	return t.held.keep(rows[:t.wanted])
}

// Bytes is the memory that its rows take.
func (t *TopN) Bytes() int { return t.held.bytes }

// Cutoff returns a value of the order's first column, if it knows one, beyond which no row can matter.
func (t *TopN) Cutoff() (x column.Value, known bool) {
	if t.trimmed {
		x = t.held.Cols[t.order[0].Column].Get(t.wanted - 1)
	}
	return x, t.trimmed
}

// First returns the first rows so far, in order.
func (t *TopN) First() *column.Batch {
	if len(t.order) == 0 {
		return t.held.Batch
	}
	return sortedCopy(t.held.Batch, t.order, t.wanted)
}

// passesOrderOn reports whether n gives rows as a read or a sort gave them. A
// bare LIMIT takes the first of those, so that a look at a large table is quick.
func passesOrderOn(n *plan.Node) bool {
	for n.Filter != nil || n.Project != nil {
		n = n.Inputs[0]
	}
	return n.Read != nil || n.Sort != nil
}

var errEnough = errors.New("the limit is reached")

func (r *runner) limit(n *plan.Node, emit SinkFunc) error {
	skip, left := n.Sort.Offset, n.Sort.Limit
	if left < 0 {
		left = math.MaxInt64
	}
	var emitErr error
	err := r.run(n.Inputs[0], func(b *column.Batch) error {
		skipped := min(skip, int64(b.Len()))
		taken := min(left, int64(b.Len())-skipped)
		skip, left = skip-skipped, left-taken
		if emitErr = emit(b.Where(b.Sel[skipped : skipped+taken])); emitErr == nil && left == 0 {
			return errEnough
		}
		return emitErr
	})
	if left == 0 {
		return emitErr
	}
	return err
}
