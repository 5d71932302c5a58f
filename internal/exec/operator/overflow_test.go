package operator

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/data/decimal"
	"github.com/tideline-data/tideline/internal/sql/expr"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// Here the values 0, 1 and 2 stand for -9, 3 and 6 times 10^37, so a sum overflows from 10 of those units on.
var (
	units      = []int64{-9, 3, 6}
	wideType   = column.DecimalType(decimal.MaxPrecision, 0)
	wideFields = []column.Field{fields[0], fields[1], {Name: "value", Type: wideType}}
	wideInput  = []*plan.Node{{Fields: wideFields, Retracts: true}}
)

func inUnits(n int64) (x decimal.Int128) {
	for range max(n, -n) {
		x, _ = x.Add(decimal.Pow10(decimal.MaxPrecision - 1))
	}
	if n < 0 {
		return x.Neg()
	}
	return x
}

// widened gives a step its input with the values in units.
func widened(apply func(*column.Batch) error) Stateful {
	return grouped{SinkFunc(func(b *column.Batch) error {
		wide := column.NewVector(wideType, 0)
		for _, value := range b.Cols[2].Ints {
			wide.AppendDecimal(inUnits(units[value]))
		}
		b.Cols[2] = wide
		return apply(b)
	})}
}

// narrowed passes on some first columns, and the number of units in the last.
func narrowed(first int, out Sink) SinkFunc {
	return func(b *column.Batch) error {
		sums, counted := b.Cols[len(b.Cols)-1], column.NewVector(column.BigintType, b.N)
		for _, row := range b.Sel {
			for counted.Ints[row] = -9; counted.Ints[row] < 10 && inUnits(counted.Ints[row]) != sums.Decimals[row]; {
				counted.Ints[row]++
			}
		}
		return out.Push(&column.Batch{Cols: append(slices.Clone(b.Cols[:first]), counted), N: b.N, Sel: b.Sel, Retract: b.Retract})
	}
}

// reportingTo counts failed rows by some of their columns.
func reportingTo(failures tally, columns ...int) Reporter {
	return func(b *column.Batch, failed *expr.Failures) error {
		return failures.Push(b.Where(failed.Rows).Pick(columns))
	}
}

func TestASumThatOverflowsFailsOnlyItsGroupAndOnlyForSoLong(t *testing.T) {
	grouping := &plan.Grouping{Keys: []plan.Expr{plan.Ref(1, column.BigintType)}, Parts: []plan.Part{
		{State: plan.State{Op: plan.Count}}, {State: plan.State{Op: plan.Sum, Input: wideType}, Arg: new(plan.Ref(2, wideType))},
	}}
	node := &plan.Node{Group: grouping, Inputs: wideInput, Fields: []column.Field{fields[1], fields[2], wideFields[2]}}
	forSeeds(t, func(t *testing.T, r *rand.Rand) {
		events, kept := randomEvents(r, 1, true)
		want, wantFailed, failed := tally{}, tally{}, tally{}
		for key, rows := range byKey(kept[0]) {
			var sum int64
			for _, x := range rows {
				sum += units[x.value]
			}
			if max(sum, -sum) < 10 {
				want.add(1, key, sum)
			} else {
				wantFailed.add(1, key)
			}
		}
		require.Equal(t, want, drive(t, r, events, func(tables Tables, out Sink) Stateful {
			merge := NewGroup(node, tables, reportingTo(failed, 0), narrowed(1, out))
			partial, err := NewPartial(grouping, true, calendar.UTC, nil, SinkFunc(func(b *column.Batch) error {
				applyAll(t, merge, 0, b)
				return nil
			}))
			require.NoError(t, err)
			return widened(partial.Push)
		}))
		require.Equal(t, wantFailed, failed)
	})
}

func TestARunningSumThatOverflowsFailsOnlyItsRows(t *testing.T) {
	spec := &plan.Window{State: &plan.State{Op: plan.Sum, Input: wideType}, Arg: 2, Partition: []int{1}, Order: []plan.Order{{Column: 0}}}
	node := &plan.Node{Window: spec, Inputs: wideInput, Fields: slices.Concat(wideFields, wideFields[2:])}
	forSeeds(t, func(t *testing.T, r *rand.Rand) {
		defer func(rows int) { checkpointRows = rows }(checkpointRows)
		checkpointRows = 1 + r.IntN(3)
		events, kept := randomEvents(r, 1, true)
		want, wantFailed, failed := tally{}, tally{}, tally{}
		for _, x := range kept[0] {
			var sum int64
			for _, y := range kept[0] {
				sum += units[y.value] * boolean(y.key == x.key && y.time <= x.time)
			}
			if max(sum, -sum) < 10 {
				want.add(1, x.time, x.key, sum)
			} else {
				wantFailed.add(1, x.time, x.key)
			}
		}
		require.Equal(t, want, drive(t, r, events, func(tables Tables, out Sink) Stateful {
			w := NewWindow(t.Context(), node, calendar.UTC, tables, reportingTo(failed, 0, 1), narrowed(2, out))
			return widened(func(b *column.Batch) error {
				applyAll(t, w, 0, b)
				return nil
			})
		}))
		require.Equal(t, wantFailed, failed)
	})
}
