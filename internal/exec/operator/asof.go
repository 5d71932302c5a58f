package operator

import (
	"slices"
	"sort"

	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/state"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// asOf pairs each left row with the right row in force at its time. A change on the
// right touches only the left rows from its time up to the next right row.
//
// For a forward join, times are stored inverted, which makes it a backward one.
type asOf struct {
	changes
	spec    *plan.AsOf
	codecs  [2]codec
	rows    [2]*state.Table
	columns [2]vectors // of the output
	out     *output
	right   [2][]state.Entry // a key's right rows around a change, before and after it
}

// NewAsOf returns the operator of an AsOf.
func NewAsOf(n *plan.Node, tables Tables, next Sink) Stateful {
	spec, width := n.AsOf, len(n.Inputs[0].Fields)
	j := &asOf{spec: spec, rows: [2]*state.Table{tables("left"), tables("right")}, out: newOutput(n.Fields, next)}
	j.codecs = [2]codec{newCodec(width, spec.LeftKeys, spec.LeftAt), newCodec(len(n.Inputs[1].Fields), spec.RightKeys, spec.RightAt)}
	j.columns = [2]vectors{j.codecs[0].over(j.out.Cols), j.codecs[1].over(j.out.Cols[width:])}
	return j
}

// Apply implements Stateful.
func (j *asOf) Apply(input int, b *column.Batch) (*column.Batch, error) {
	v := j.codecs[input].over(b.Cols)
	matchable, err := j.withoutNulls(input, b, &v)
	if err != nil {
		return nil, err
	}
	j.group(matchable, v.keys)
	done := 0
	for ; done < len(j.keys) && !j.out.full(); done++ {
		j.prefetch(done, minTime, maxTime, j.rows[:]...)
		key, entries := j.keys[done], j.of(done, &v)
		if j.spec.Forward {
			for i := range entries {
				entries[i] = j.oriented(entries[i])
			}
			entries = consolidate(entries)
		}
		if input == 0 {
			err = j.addLeft(key, entries)
		} else if len(entries) > 0 {
			err = j.addRight(key, entries)
		}
		if err != nil {
			return nil, err
		}
	}
	return j.from(done), j.out.finish()
}

// withoutNulls gives at once the rows that can match nothing, and returns the others.
func (j *asOf) withoutNulls(input int, b *column.Batch, v *vectors) (*column.Batch, error) {
	sel := make([]int32, 0, b.Len())
	for i, row := range b.Sel {
		if v.matchable(row) {
			sel = append(sel, row)
		} else if input == 0 && j.spec.KeepLeft {
			err := j.out.give(weight(b.Retracts(row)), func() error {
				for c, from := range b.Cols {
					j.out.Cols[c].AppendRows(from, b.Sel[i:i+1])
				}
				j.columns[1].appendNulls()
				return nil
			})
			if err != nil {
				return nil, err
			}
		}
	}
	return b.Where(sel), nil
}

// oriented turns a row's time into the stored one, or back.
func (j *asOf) oriented(e state.Entry) state.Entry {
	if j.spec.Forward {
		e.Time = ^e.Time
	}
	return e
}

func (j *asOf) addLeft(key string, entries []state.Entry) error {
	for _, e := range entries {
		right, err := j.inForce(key, e.Time, j.spec.Strict)
		if err == nil && right.Weight == 0 && j.spec.OrOldest {
			if right, err = firstEntry(j.rows[1], key, minTime, maxTime); err == nil && right.Weight != 0 {
				right, err = j.inForce(key, right.Time, false)
			}
		}
		if err == nil {
			err = j.give(key, e, right)
		}
		if err != nil {
			return err
		}
	}
	return addAll(j.rows[0], key, entries)
}

// inForce returns the greatest right row at or, if strict, before a time.
func (j *asOf) inForce(key string, at int64, strict bool) (state.Entry, error) {
	if strict && at == minTime {
		return state.Entry{}, nil
	}
	return lastEntry(j.rows[1], key, minTime, at-boolean(strict))
}

func (j *asOf) addRight(key string, changed []state.Entry) error {
	from, to := changed[0].Time, changed[len(changed)-1].Time
	earlier, err := j.inForce(key, from, true)
	if err != nil {
		return err
	}
	rows := j.right[before][:0]
	if earlier.Weight != 0 {
		rows = append(rows, earlier)
	}
	// The rows of the first time after the change end its reach.
	until := int64(maxTime)
	err = j.rows[1].Ascend(key, from, maxTime, func(e state.Entry) bool {
		if e.Time > to {
			until = min(until, e.Time)
		}
		if e.Time <= until {
			rows = append(rows, e)
		}
		return e.Time <= until
	})
	if err != nil {
		return err
	}
	j.right = [2][]state.Entry{rows, consolidate(append(append(j.right[after][:0], rows...), changed...))}
	if earlier.Weight == 0 && j.spec.OrOldest {
		from = minTime
	}
	if err := each(j.rows[0], key, from, until, func(e state.Entry) error { return j.rematch(key, e) }); err != nil {
		return err
	}
	return addAll(j.rows[1], key, changed)
}

func (j *asOf) rematch(key string, left state.Entry) error {
	was, is := j.choose(j.right[before], left.Time), j.choose(j.right[after], left.Time)
	if (was.Weight == 0) == (is.Weight == 0) && compareEntries(was, is) == 0 {
		return nil
	}
	if err := j.give(key, negated(left), was); err != nil {
		return err
	}
	return j.give(key, left, is)
}

// choose finds a left row's partner among right rows that are in order.
func (j *asOf) choose(rows []state.Entry, at int64) state.Entry {
	n := sort.Search(len(rows), func(i int) bool { return rows[i].Time > at || j.spec.Strict && rows[i].Time == at })
	if n == 0 && j.spec.OrOldest {
		if n = slices.IndexFunc(rows, func(e state.Entry) bool { return e.Time > rows[0].Time }); n < 0 {
			n = len(rows)
		}
	}
	if n == 0 {
		return state.Entry{}
	}
	return rows[n-1]
}

// give gives a left row, with its weight, and its partner if that has any weight.
func (j *asOf) give(key string, left, right state.Entry) error {
	if right.Weight == 0 && !j.spec.KeepLeft {
		return nil
	}
	return j.out.give(left.Weight, func() error {
		if right.Weight == 0 {
			j.columns[1].appendNulls()
		} else if err := j.columns[1].decode(key, j.oriented(right)); err != nil {
			return err
		}
		return j.columns[0].decode(key, j.oriented(left))
	})
}
