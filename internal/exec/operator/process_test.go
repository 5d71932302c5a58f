package operator

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/expr"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/udf"
)

type numbered struct{ N int64 }

type valued struct{ Value int64 }

const quiet = 5

// count numbers a key's events, and fails on those of value 2. It says -1 after each that nothing follows for a while.
func count(c *udf.Context[numbered], n *int64, e valued) error {
	if *n++; e.Value == 2 {
		c.Emit(numbered{})
		return errors.New("no twos")
	}
	c.Emit(numbered{*n})
	c.SetTimer("quiet", c.Now().Add(quiet*time.Microsecond))
	return nil
}

func sayQuiet[State any](c *udf.Context[numbered], _ *State, _ string) error {
	c.Emit(numbered{-1})
	return nil
}

// private is a state that JSON would lose.
type private struct{ n int64 }

var calls int

var registered = errors.Join(
	udf.RegisterProcessor("saved", udf.Processor[int64, valued, numbered]{OnTimer: sayQuiet[int64], OnEvent: func(c *udf.Context[numbered], n *int64, e valued) error {
		calls++
		return count(c, n, e)
	}}),
	udf.RegisterProcessor("unsaved", udf.Processor[private, valued, numbered]{OnTimer: sayQuiet[private], OnEvent: func(c *udf.Context[numbered], s *private, e valued) error {
		return count(c, &s.n, e)
	}}),
	udf.RegisterProcessor("endless", udf.Processor[int64, valued, numbered]{OnEvent: count, OnTimer: func(c *udf.Context[numbered], _ *int64, name string) error {
		c.SetTimer(name, c.Now())
		return nil
	}}),
)

func processing(t *testing.T, name string, failed tally) func(Tables, Sink) Stateful {
	require.NoError(t, registered)
	node := &plan.Node{Process: &plan.Process{Name: name, Keys: []int{1}, Args: []int{2}}, Inputs: []*plan.Node{input(true)}, Fields: slices.Concat(fields, fields[2:])}
	report := func(b *column.Batch, f *expr.Failures) error {
		return failed.Push(b.Pick([]int{0, 1, 2}).Where(f.Rows))
	}
	return func(tables Tables, out Sink) Stateful {
		op, err := NewProcess(node, tables, report, out)
		require.NoError(t, err)
		return op
	}
}

func TestAProcessorSeesEachKeysEventsInOrder(t *testing.T) {
	defer func(rows int) { processCheckpointRows = rows }(processCheckpointRows)
	processCheckpointRows = 3
	forSeeds(t, func(t *testing.T, r *rand.Rand) {
		events, kept := randomEvents(r, 1, r.IntN(2) == 0)
		want, wantFailed, failed := tally{}, tally{}, tally{}
		for _, rows := range byKey(kept[0]) {
			for i, x := range rows {
				if x.value == 2 {
					wantFailed.add(1, x.time, x.key, x.value)
					continue
				}
				want.add(1, x.time, x.key, x.value, int64(i+1))
				if !slices.ContainsFunc(rows[i+1:], func(y row) bool { return y.value != 2 && y.time <= x.time+quiet }) {
					want.add(1, x.time, x.key, x.value, -1)
				}
			}
		}
		require.Equal(t, want, drive(t, r, events, processing(t, []string{"saved", "unsaved"}[r.IntN(2)], failed)))
		require.Equal(t, wantFailed, failed)
	})
}

func TestAProcessorsNewEventDoesNotReplayItsKeysHistory(t *testing.T) {
	op := processing(t, "saved", tally{})(newTables(t), tally{})
	for at := range int64(1000) {
		calls = 0
		applyAll(t, op, 0, batchOf([]event{{row: row{time: at, key: 1}}}))
		require.Less(t, calls, 100)
	}
}

func TestATimerThatSetsItselfForEverFailsItsEvent(t *testing.T) {
	failed := tally{}
	applyAll(t, processing(t, "endless", failed)(newTables(t), tally{}), 0, batchOf([]event{{row: row{time: 7, key: 1}}}))
	require.Equal(t, tally{"[7 1 0]": 1}, failed)
}
