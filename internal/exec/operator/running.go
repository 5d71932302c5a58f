package operator

import (
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/data/decimal"
	"github.com/tideline-data/tideline/internal/exec/state"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// checkpointRows is the least number of a partition's rows between two checkpoints.
var checkpointRows = 256

// running lets a window function that accumulates in order of time go on from a checkpoint,
// so that a new row costs the same in a partition of any length. A checkpoint is a time, and
// one value that stands for all the partition's rows before it.
type running struct {
	arena
	spec        *plan.Window
	checkpoints *state.Table
	// starts has, for the keys that are loaded, the checkpoint from which they are.
	starts map[string]state.Entry
}

// newRunning returns nil for a function whose earlier rows no single value stands for.
func newRunning(spec *plan.Window, tables Tables) *running {
	numbers := spec.Func == "row_number" || spec.Func == "rank" || spec.Func == "dense_rank"
	accumulates := spec.Func == "first_value" || spec.State != nil && spec.State.Plain() && !rounds(spec.State)
	if !numbers && (!accumulates || spec.Frame != nil && *spec.Frame != (plan.Frame{From: calendar.Earliest})) {
		return nil
	}
	return &running{spec: spec, checkpoints: tables("checkpoints"), starts: map[string]state.Entry{}}
}

// extent begins at the last checkpoint that a change leaves true.
func (r *running) extent(key string, changed, _ int64) (from, to int64, err error) {
	start, err := rewind(r.checkpoints, key, changed)
	if start.Weight != 0 {
		r.starts[key] = start
	}
	return start.Time, maxTime, err
}

// rewind drops a key's checkpoints after a time, and returns the last that is left. If none is, its Weight is 0 and its Time the least.
func rewind(checkpoints *state.Table, key string, changed int64) (state.Entry, error) {
	start, err := lastEntry(checkpoints, key, minTime, changed)
	if err != nil {
		return start, err
	}
	if start.Weight == 0 {
		start.Time = minTime
	}
	later, err := readRange(nil, checkpoints, key, changed+1, maxTime)
	for i := 0; err == nil && i < len(later); i++ {
		err = checkpoints.Add(key, negated(later[i]))
	}
	return start, err
}

// carry turns results that were computed from each key's checkpoint on into true ones, and sets new checkpoints.
func (r *running) carry(p *partitions, results [2]*column.Vector) error {
	defer clear(r.starts)
	for when, values := range results {
		earlier := column.NewVector(values.Type, 0)
		err := p.eachKey(when, func(key string, rows []int32) error {
			earlier.Resize(0)
			if start, ok := r.starts[key]; ok {
				if err := readRow(start.Value, []*column.Vector{earlier}); err != nil {
					return err
				}
				for _, row := range rows {
					r.combine(earlier, values, int(row))
				}
			}
			if when == before || len(rows) <= checkpointRows {
				return nil
			}
			return r.checkpoint(key, rows, p.origins, values, earlier)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// combine adds the one value of earlier to a row's result.
func (r *running) combine(earlier, results *column.Vector, row int) {
	switch s := r.spec.State; {
	case r.spec.Func == "first_value" || results.Nulls[row]:
		results.Set(row, earlier.Get(0))
	case earlier.Nulls[0]:
	case s == nil || s.Op == plan.Count:
		results.Ints[row] += earlier.Ints[0]
	case s.Op == plan.Sum:
		sum, ok := results.Decimals[row].Add(earlier.Decimals[0])
		if results.Decimals[row] = sum; !ok {
			results.Decimals[row] = beyondRange
		}
	case column.Compare(earlier, 0, results, row) < 0 == (s.Op == plan.Min):
		results.Set(row, earlier.Get(0))
	}
}

// checkpoint sets checkpoints among a key's rows, which are in order of time.
func (r *running) checkpoint(key string, rows []int32, origins []state.Entry, results, earlier *column.Vector) error {
	value := column.NewVector(results.Type, 1)
	for at, since := 1, 0; at < len(rows); at++ {
		time := origins[rows[at-1]].Time
		if at-since < checkpointRows || origins[rows[at]].Time == time {
			continue
		}
		if value.Set(0, results.Get(int(rows[at-1]))); r.spec.Func == "row_number" || r.spec.Func == "rank" {
			if value.Ints[0] = int64(at); earlier.Len() > 0 {
				value.Ints[0] += earlier.Ints[0]
			}
		} else if r.spec.Func != "first_value" && at > 1 && origins[rows[at-2]].Time == time && (len(r.spec.Order) > 1 || r.spec.Frame != nil) {
			continue // rows of one time have different results, and which of them is last is not known here
		}
		if value.Type.Kind == column.Decimal && !value.Decimals[0].Fits(decimal.MaxPrecision-1) {
			continue // a sum from here on might need over 128 bits though the true one does not
		}
		since = at
		if err := r.checkpoints.Add(key, state.Entry{Time: time + 1, Value: r.encode([]*column.Vector{value}, 0), Weight: 1}); err != nil {
			return err
		}
	}
	return nil
}
