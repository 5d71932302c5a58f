package operator

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/agg"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

func TestSessionsGrowMergeAndSplit(t *testing.T) {
	forSeeds(t, func(t *testing.T, r *rand.Rand) {
		spec := &plan.Session{Keys: []int{1}, Gap: 1 + r.Int64N(20), NoEnd: r.IntN(2) == 0}
		node := &plan.Node{Session: spec, Inputs: []*plan.Node{input(true)}, Fields: slices.Concat(fields, fields[:1], fields[:1])}
		events, kept := randomEvents(r, 1, r.IntN(2) == 0)
		want := tally{}
		for _, rows := range sessionsOf(kept[0], spec.Gap) {
			for _, x := range rows {
				want.add(1, x.time, x.key, x.value, rows[0].time, (rows[len(rows)-1].time+spec.Gap)*boolean(!spec.NoEnd))
			}
		}
		require.Equal(t, want, drive(t, r, events, func(tables Tables, out Sink) Stateful { return NewSession(node, tables, nil, out) }))
	})
}

func TestGroupedSessionsGiveTheDifferencesOfTheirStates(t *testing.T) {
	at := func(c int) plan.Expr { return plan.Ref(c, slices.Concat(fields, fields[:1], fields[:1])[c].Type) }
	grouping := &plan.Grouping{Keys: []plan.Expr{at(4), at(1), at(2)}, Parts: []plan.Part{
		{State: plan.State{Op: plan.Count}},
		{State: plan.State{Op: plan.Sum, Input: column.BigintType}, Arg: new(at(2))},
		{State: plan.State{Op: plan.Max, Input: column.TimestampType, Bag: true}, Arg: new(at(0))},
	}}
	forSeeds(t, func(t *testing.T, r *rand.Rand) {
		node := &plan.Node{Session: &plan.Session{Keys: []int{1}, Gap: 1 + r.Int64N(20)}, Inputs: []*plan.Node{input(false)}}
		events, kept := randomEvents(r, 1, false)
		want := tally{}
		for _, rows := range sessionsOf(kept[0], node.Session.Gap) {
			for value := range int64(3) {
				if group := slices.DeleteFunc(slices.Clone(rows), func(x row) bool { return x.value != value }); len(group) > 0 {
					n := int64(len(group))
					want.add(1, rows[0].time, rows[len(rows)-1].time+node.Session.Gap, rows[0].key, value, n, n*value, group[n-1].time)
				}
			}
		}
		merged := agg.NewMerger(slices.Concat([]column.Type{column.TimestampType}, PartialTypes(grouping)[:3]), grouping.States())
		drive(t, r, events, func(tables Tables, _ Sink) Stateful {
			op, err := NewSessionGroups(node, grouping, calendar.UTC, tables, nil, SinkFunc(merged.Push))
			require.NoError(t, err)
			return op
		})
		got := tally{}
		require.NoError(t, merged.Drain(true, func(b *column.Batch) error {
			return got.Push(b.Where(slices.DeleteFunc(slices.Clone(b.Sel), func(row int32) bool { return b.Cols[4].Ints[row] == 0 })))
		}))
		require.Equal(t, want, got)
	})
}

func sessionsOf(all []row, gap int64) (sessions [][]row) {
	for _, rows := range byKey(all) {
		for len(rows) > 0 {
			n := 1
			for n < len(rows) && rows[n].time-rows[n-1].time <= gap {
				n++
			}
			sessions, rows = append(sessions, rows[:n]), rows[n:]
		}
	}
	return sessions
}

func TestAnEarlierFirstRowReplacesTheOneGiven(t *testing.T) {
	forSeeds(t, func(t *testing.T, r *rand.Rand) {
		retracts := r.IntN(2) == 0
		spec := &plan.First{Keys: []int{1}, Order: []plan.Order{{Column: 2, Descending: true}}, More: 3 * r.Int64N(3)}
		node := &plan.Node{First: spec, Inputs: []*plan.Node{input(retracts)}, Fields: fields}
		events, kept := randomEvents(r, 1, retracts)
		want := tally{}
		for _, rows := range byKey(kept[0]) {
			slices.SortFunc(rows, func(a, b row) int { return cmp.Or(cmp.Compare(b.value, a.value), compareRows(a, b)) })
			for _, x := range rows[:min(len(rows), 1+int(spec.More))] {
				want.add(1, x.time, x.key, x.value)
			}
		}
		require.Equal(t, want, drive(t, r, events, func(tables Tables, out Sink) Stateful { return NewFirst(node, calendar.UTC, tables, out) }))
	})
}

func TestWindowFunctionsFollowTheirPartitions(t *testing.T) {
	// Each gives the result for the row at a place among its partition's.
	functions := map[string]struct {
		plan.Window
		of func(rows []row, at int) int64
	}{
		"row_number": {plan.Window{Func: "row_number", Arg: -1}, func(_ []row, at int) int64 { return int64(at) + 1 }},
		"rank": {plan.Window{Func: "rank", Arg: -1}, func(rows []row, at int) int64 {
			return int64(slices.IndexFunc(rows, func(x row) bool { return x.time == rows[at].time })) + 1
		}},
		"dense_rank": {plan.Window{Func: "dense_rank", Arg: -1}, func(rows []row, at int) int64 {
			return int64(len(slices.CompactFunc(slices.Clone(rows[:at+1]), func(a, b row) bool { return a.time == b.time })))
		}},
		"first_value": {plan.Window{Func: "first_value", Arg: 2}, func(rows []row, _ int) int64 { return rows[0].value }},
		"running sum": {plan.Window{State: &plan.State{Op: plan.Sum, Input: column.BigintType}, Arg: 2, Frame: &plan.Frame{From: calendar.Earliest}}, func(rows []row, at int) (sum int64) {
			for _, x := range rows[:at+1] {
				sum += x.value
			}
			return sum
		}},
		"lag":  {plan.Window{Func: "lag", Arg: 2, N: 2}, func(rows []row, at int) int64 { return valueAt(rows, at-2) }},
		"lead": {plan.Window{Func: "lead", Arg: 2, N: 1}, func(rows []row, at int) int64 { return valueAt(rows, at+1) }},
		"running count": {plan.Window{State: &plan.State{Op: plan.Count}, Arg: -1}, func(rows []row, at int) int64 {
			return int64(len(slices.DeleteFunc(slices.Clone(rows), func(x row) bool { return x.time > rows[at].time })))
		}},
		"moving max": {plan.Window{State: &plan.State{Op: plan.Max, Input: column.BigintType}, Arg: 2, Frame: &plan.Frame{From: -1, To: 1}}, func(rows []row, at int) int64 {
			return max(valueAt(rows, at-1), rows[at].value, valueAt(rows, at+1))
		}},
		"running max": {plan.Window{State: &plan.State{Op: plan.Max, Input: column.BigintType}, Arg: 2, Frame: &plan.Frame{From: calendar.Earliest}}, func(rows []row, at int) int64 {
			return slices.MaxFunc(rows[:at+1], func(a, b row) int { return cmp.Compare(a.value, b.value) }).value
		}},
	}
	for name, f := range functions {
		f.Partition, f.Order = []int{1}, []plan.Order{{Column: 0}}
		node := &plan.Node{Window: &f.Window, Inputs: []*plan.Node{input(true)}, Fields: slices.Concat(fields, fields[2:])}
		if f.State != nil {
			node.Fields[len(fields)].Type = f.State.ResultType()
		}
		t.Run(name, func(t *testing.T) {
			forSeeds(t, func(t *testing.T, r *rand.Rand) {
				defer func(rows int) { checkpointRows = rows }(checkpointRows)
				checkpointRows = 1 + r.IntN(8)
				events, kept := randomEvents(r, 1, true)
				want := tally{}
				for _, rows := range byKey(kept[0]) {
					for at, x := range rows {
						want.add(1, x.time, x.key, x.value, f.of(rows, at))
					}
				}
				require.Equal(t, want, drive(t, r, events, func(tables Tables, out Sink) Stateful {
					return NewWindow(t.Context(), node, calendar.UTC, tables, Refuse, out)
				}))
			})
		})
	}
}

func TestARowAtTheEndOfALongPartitionReadsLittleOfIt(t *testing.T) {
	for _, spec := range []plan.Window{{Func: "row_number", Arg: -1}, {Func: "lag", Arg: 2, N: 1}} {
		spec.Order = []plan.Order{{Column: 0}}
		node := &plan.Node{Window: &spec, Inputs: []*plan.Node{input(false)}, Fields: slices.Concat(fields, fields[2:])}
		w := NewWindow(t.Context(), node, calendar.UTC, newTables(t), Refuse, tally{}).(*window)
		events := make([]event, 20*checkpointRows)
		for i := range events {
			events[i].time = int64(i)
		}
		applyAll(t, w, 0, batchOf(events[:len(events)-1]))
		applyAll(t, w, 0, batchOf(events[len(events)-1:]))
		require.LessOrEqual(t, w.loaded.N, checkpointRows+1, spec.Func)
	}
}

func valueAt(rows []row, at int) int64 {
	if at < 0 || at >= len(rows) {
		return 0
	}
	return rows[at].value
}

// grouped is both halves of a Group.
type grouped struct{ Sink }

func (g grouped) Apply(_ int, b *column.Batch) (*column.Batch, error) { return nil, g.Push(b) }

func TestAGroupsRowIsReplacedAndGoesWithItsLastInput(t *testing.T) {
	grouping := &plan.Grouping{Keys: []plan.Expr{plan.Ref(1, column.BigintType)}, Parts: []plan.Part{
		{State: plan.State{Op: plan.Count}},
		{State: plan.State{Op: plan.Min, Input: column.TimestampType, Bag: true}, Arg: new(plan.Ref(0, column.TimestampType))},
	}}
	node := &plan.Node{Group: grouping, Inputs: []*plan.Node{input(true)}, Fields: slices.Concat(fields[1:], fields[:1])}
	forSeeds(t, func(t *testing.T, r *rand.Rand) {
		events, kept := randomEvents(r, 1, true)
		want := tally{}
		for key, rows := range byKey(kept[0]) {
			want.add(1, key, int64(len(rows)), rows[0].time)
		}
		require.Equal(t, want, drive(t, r, events, func(tables Tables, out Sink) Stateful {
			merge := NewGroup(node, tables, Refuse, out)
			partial, err := NewPartial(grouping, true, calendar.UTC, nil, SinkFunc(func(b *column.Batch) error {
				applyAll(t, merge, 0, b)
				return nil
			}))
			require.NoError(t, err)
			return grouped{partial}
		}))
	})
}
