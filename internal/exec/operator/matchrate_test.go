package operator

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/state"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

func TestMatchRatesAreExactUntilTheyAreSampled(t *testing.T) {
	tables, node := newTables(t), joinNode(plan.StreamJoin{Low: calendar.Earliest, High: calendar.Latest})
	// Of every four left rows one has a NULL key, and one has two partners.
	feed := func(from, to int64) *MatchRate {
		m, err := NewMatchRate(node, calendar.UTC, tables)
		require.NoError(t, err)
		for first := from; first < to; first += 400 {
			var sides [2][]event
			for key := first; key < first+400; key++ {
				sides[0] = append(sides[0], event{row: row{key: key * boolean(key%4 != 0)}})
				if key%4 == 1 {
					sides[1] = append(sides[1], event{row: row{key: key}}, event{row: row{key: key, value: 1}})
				}
			}
			for side, events := range sides {
				require.NoError(t, m.Sampler(side, SinkFunc(func(b *column.Batch) error {
					applyAll(t, m.Sample, side, b)
					return nil
				})).Push(batchOf(events)))
			}
		}
		require.NoError(t, m.Save())
		return m
	}
	m := feed(0, 4000)
	require.Equal(t, Matches{Rows: 4000, Matched: 1000}, m.Matches(0))
	require.Equal(t, Matches{Rows: 2000, Matched: 2000}, m.Matches(1))

	feed(4000, 100_000)
	left := feed(100_000, 200_000).Matches(0)
	require.True(t, left.Estimated)
	require.EqualValues(t, 200_000, left.Rows)
	require.InEpsilon(t, 50_000, left.Matched, 0.08)

	rowsIn := func(table string) (n int64) {
		require.NoError(t, tables(table).Each(func(string, state.Entry) { n++ }))
		return n
	}
	m = feed(0, 0)
	require.Greater(t, rowsIn("left"), m.sampled(m.lowest(), 0))
	require.NoError(t, m.Shed())
	require.Equal(t, m.sampled(m.lowest(), 0), rowsIn("left"))
	require.Equal(t, m.sampled(m.lowest(), 1), rowsIn("right"))
	require.Equal(t, rowsIn("right"), rowsIn("right-matches"), "each has a partner")
	require.Equal(t, left, m.Matches(0))
}
