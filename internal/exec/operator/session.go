package operator

import (
	"slices"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/state"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// session groups each key's rows into runs of activity. A change reads the runs that
// it touches, and gives again the rows whose run has other bounds than before.
type session struct {
	changes
	spec    *plan.Session
	codec   codec
	rows    *state.Table
	out     *output
	columns vectors
	formed  func(start, end int64)

	stored    []state.Entry
	revisions []revision
	bounds    [2][]interval
}

type interval struct{ start, end int64 }

// NewSession returns the operator of a Session. formed, if set, is told the bounds of
// each session that a change touches, as they then are.
func NewSession(n *plan.Node, tables Tables, formed func(start, end int64), next Sink) Stateful {
	s := &session{spec: n.Session, rows: tables("rows"), out: newOutput(n.Fields, next), formed: formed}
	s.codec = newCodec(len(n.Inputs[0].Fields), n.Session.Keys, n.Inputs[0].Time)
	s.columns = s.codec.over(s.out.Cols)
	return s
}

// Apply implements Stateful.
func (s *session) Apply(_ int, b *column.Batch) (*column.Batch, error) {
	v := s.codec.over(b.Cols)
	s.group(b, v.keys)
	from, to := int64(maxTime), int64(minTime)
	for _, row := range b.Sel {
		from, to = min(from, v.timeOf(row)), max(to, v.timeOf(row))
	}
	done := 0
	for ; done < len(s.keys) && s.out.given < 4*StepRows; done++ {
		s.prefetch(done, from-s.spec.Gap, to+s.spec.Gap, s.rows)
		for changed := s.of(done, &v); len(changed) > 0; {
			n, err := s.readRun(s.keys[done], changed)
			if err == nil {
				err = s.revise(s.keys[done], changed[:n])
			}
			if err != nil {
				return nil, err
			}
			changed = changed[n:]
		}
	}
	return s.from(done), s.out.finish()
}

// readRun reads the stored rows that are linked to the first change, by stored or changed
// rows no more than the gap apart, and returns how many of the changes are so linked.
func (s *session) readRun(key string, changed []state.Entry) (n int, err error) {
	gap, start, end := s.spec.Gap, changed[0].Time, changed[0].Time
	extend := func() {
		for ; n < len(changed) && changed[n].Time <= end+gap; n++ {
			end = max(end, changed[n].Time)
		}
	}
	extend()
	// Each read has bounds, so that the store can pass over what is far away in time.
	s.stored = s.stored[:0]
	to := end + gap
	for from, upTo, reach := start-4*gap, to, 8*gap; upTo >= start-gap; from, upTo, reach = max(from-reach, calendar.Earliest), from-1, min(2*reach, calendar.Latest/2) {
		err = s.rows.Descend(key, from, upTo, func(e state.Entry) bool {
			if e.Time < start-gap {
				return false
			}
			start, s.stored = min(start, e.Time), append(s.stored, e)
			return true
		})
		if err != nil {
			return 0, err
		}
	}
	if slices.Reverse(s.stored); len(s.stored) == 0 {
		return n, nil
	}
	end = max(end, s.stored[len(s.stored)-1].Time)
	if extend(); end+gap <= to {
		return n, nil
	}
	err = s.rows.Ascend(key, to+1, maxTime, func(e state.Entry) bool {
		if e.Time > end+gap {
			return false
		}
		end, s.stored = max(end, e.Time), append(s.stored, e)
		extend()
		return true
	})
	return n, err
}

func (s *session) revise(key string, changed []state.Entry) error {
	s.revisions = revise(s.revisions[:0], s.stored, changed)
	s.cut(before)
	s.cut(after)
	for i, r := range s.revisions {
		was, is, weights := s.bounds[before][i], s.bounds[after][i], r.weights
		if was == is || s.spec.NoEnd && was.start == is.start {
			weights = [2]int64{0, weights[after] - weights[before]}
		}
		if err := s.give(key, r.Entry, -weights[before], was); err != nil {
			return err
		}
		if err := s.give(key, r.Entry, weights[after], is); err != nil {
			return err
		}
	}
	return addAll(s.rows, key, changed)
}

// cut finds the session of each row, before or after the change.
func (s *session) cut(when int) {
	bounds := slices.Grow(s.bounds[when][:0], len(s.revisions))[:len(s.revisions)]
	for first := 0; first < len(bounds); {
		if s.revisions[first].weights[when] == 0 {
			bounds[first], first = interval{start: minTime}, first+1
			continue
		}
		run, next := interval{s.revisions[first].Time, s.revisions[first].Time + s.spec.Gap}, first+1
		for ; next < len(bounds) && s.revisions[next].Time <= run.end; next++ {
			if s.revisions[next].weights[when] != 0 {
				run.end = s.revisions[next].Time + s.spec.Gap
			}
		}
		for ; first < next; first++ {
			bounds[first] = run
		}
		if when == after && s.formed != nil {
			s.formed(run.start, run.end)
		}
	}
	s.bounds[when] = bounds
}

func (s *session) give(key string, e state.Entry, weight int64, in interval) error {
	return s.out.give(weight, func() error {
		s.out.Cols[s.codec.width].AppendInt(in.start)
		if ends := s.out.Cols[s.codec.width+1]; s.spec.NoEnd {
			ends.AppendNull()
		} else {
			ends.AppendInt(in.end)
		}
		return s.columns.decode(key, e)
	})
}
