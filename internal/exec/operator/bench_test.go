package operator

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// pairings makes each step that pairs two inputs.
var pairings = map[string]func(testing.TB, Sink) Stateful{
	"inner": func(t testing.TB, out Sink) Stateful {
		return newTestJoin(t, plan.StreamJoin{Low: calendar.Earliest, High: calendar.Latest}, newTables(t), out)
	},
	"left": func(t testing.TB, out Sink) Stateful {
		return newTestJoin(t, plan.StreamJoin{Join: plan.Join{KeepLeft: true}, Low: calendar.Earliest, High: calendar.Latest}, newTables(t), out)
	},
	"as-of": func(t testing.TB, out Sink) Stateful {
		n := joinNode(plan.StreamJoin{})
		n.Fields, n.StreamJoin, n.AsOf = n.Fields[:2*len(fields)], nil, &plan.AsOf{}
		n.AsOf.LeftKeys, n.AsOf.RightKeys = []int{1}, []int{1}
		return NewAsOf(n, newTables(t), out)
	},
}

// newKeys returns a function that gives a step a batch of new keys on the left and then on the right, and a count of the rows that come out.
func newKeys(t testing.TB, build func(testing.TB, Sink) Stateful) (round func(), given *int) {
	given = new(int)
	step := build(t, SinkFunc(func(b *column.Batch) error {
		*given += b.Len()
		return nil
	}))
	b, next := batchOf(make([]event, column.BatchRows)), int64(0)
	b.Retract = nil
	clear(b.Cols[1].Nulls)
	return func() {
		for row := range b.N {
			next++
			b.Cols[0].Ints[row], b.Cols[1].Ints[row] = next, next
		}
		applyAll(t, step, 0, b)
		applyAll(t, step, 1, b)
	}, given
}

func TestPairingAllocatesNothingForEachRow(t *testing.T) {
	const rounds = 10
	for name, build := range pairings {
		round, given := newKeys(t, build)
		assert.Less(t, testing.AllocsPerRun(rounds, round), float64(column.BatchRows/10), name)
		assert.GreaterOrEqual(t, *given, rounds*column.BatchRows, name)
	}
}

func BenchmarkPairing(b *testing.B) {
	for name, build := range pairings {
		b.Run(name, func(b *testing.B) {
			round, _ := newKeys(b, build)
			for b.Loop() {
				round()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(2*b.N*column.BatchRows), "ns/row")
		})
	}
}
