package operator

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/state"
	"github.com/tideline-data/tideline/internal/sql/agg"
	"github.com/tideline-data/tideline/internal/sql/expr"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// sessionGroups is a Session over rows that are never taken back, together with the grouping
// that follows it. It keeps each session's states and none of its rows, so an event costs the same
// in a session of any length.
//
// An entry's time is its session's end. Its value is the start, in 8 bytes, and then the groups.
type sessionGroups struct {
	changes
	spec   *plan.Session
	time   int
	bounds []int // for each key of a group: 0 if it is the session's start, 1 its end, else -1
	table  *state.Table
	report Reporter
	next   Sink

	// The groups of these three have a session's number and start before their keys; those of difference only the start.
	grouper    *agg.Grouper
	merger     *agg.Merger
	carried    *column.Batch // the stored groups of the sessions that are touched
	difference *agg.Merger

	added    [3]*column.Vector // to the input: its session's start, end and number
	sessions []touchedSession
	stored   []state.Entry
	failed   expr.Failures
}

type touchedSession struct {
	key string
	interval
	value []byte
}

const groupsAt = 2 // in a row of carried

// NewSessionGroups returns the operator of a Session and of a grouping of its rows, in which the
// session's bounds are used only as bare keys. It gives signed states, after the start of their
// session and their keys.
func NewSessionGroups(n *plan.Node, g *plan.Grouping, zone *calendar.Zone, tables Tables, report Reporter, next Sink) (Stateful, error) {
	width := len(n.Inputs[0].Fields)
	numbered := &plan.Grouping{Keys: slices.Concat([]plan.Expr{plan.Ref(width+2, column.BigintType), plan.Ref(width, column.TimestampType)}, g.Keys), Parts: g.Parts}
	types, keys := PartialTypes(numbered), len(numbered.Keys)
	s := &sessionGroups{
		spec: n.Session, time: n.Inputs[0].Time, table: tables("sessions"), report: report, next: next,
		merger: agg.NewMerger(types[:keys], g.States()), carried: column.NewBatch(types), difference: agg.NewMerger(types[1:keys], g.States()),
		added: [3]*column.Vector{column.NewVector(column.TimestampType, 0), column.NewVector(column.TimestampType, 0), column.NewVector(column.BigintType, 0)},
	}
	for _, key := range g.Keys {
		if s.bounds = append(s.bounds, -1); key.IsColumn() && key.Column >= width {
			s.bounds[len(s.bounds)-1] = key.Column - width
		}
	}
	var err error
	s.grouper, err = agg.NewGrouper(numbered, zone)
	return s, err
}

// Apply implements Stateful.
func (s *sessionGroups) Apply(_ int, b *column.Batch) (*column.Batch, error) {
	s.carried.Reset()
	s.sessions = s.sessions[:0]
	for _, v := range s.added {
		v.Resize(b.N)
	}
	if s.group(b, b.Pick(s.spec.Keys).Cols); withdrawn(b) {
		return nil, s.withdraw(b)
	}
	if err := s.assignAll(b); err != nil {
		return nil, err
	}
	s.carried.SelectAll(s.carried.N)
	if err := s.difference.Subtract(withoutNumber(s.carried)); err != nil {
		return nil, err
	}
	s.moveCarried()
	rows := &column.Batch{Cols: slices.Concat(b.Cols, s.added[:]), N: b.N, Sel: b.Sel}
	err := s.grouper.Push(rows, &s.failed)
	if err == nil {
		_, err = s.report.sift(rows, nil, &s.failed)
	}
	if err == nil {
		err = s.merger.Push(s.carried)
	}
	if err == nil {
		err = s.grouper.Drain(false, s.merger.Push)
	}
	if err == nil {
		err = s.merger.Drain(false, s.keep)
	}
	for i := 0; err == nil && i < len(s.sessions); i++ {
		err = s.table.Add(s.sessions[i].key, state.Entry{Time: s.sessions[i].end, Value: column.String(s.sessions[i].value), Weight: 1})
	}
	if err != nil {
		return nil, err
	}
	return nil, s.difference.Drain(false, s.next.Push)
}

func withoutNumber(b *column.Batch) *column.Batch {
	return &column.Batch{Cols: b.Cols[1:], N: b.N, Sel: b.Sel}
}

// assignAll finds each row's session, and moves the stored sessions that those replace into s.carried.
func (s *sessionGroups) assignAll(b *column.Batch) error {
	times, earliest := b.Cols[s.time].Ints, int64(maxTime)
	for _, row := range b.Sel {
		earliest = min(earliest, times[row])
	}
	for i, key := range s.keys {
		s.prefetch(i, earliest, maxTime, s.table)
		rows := s.rowsOf(i)
		slices.SortFunc(rows, func(x, y int32) int { return cmp.Compare(times[x], times[y]) })
		if err := s.assign(key, rows, times); err != nil {
			return err
		}
	}
	return nil
}

func startOf(e state.Entry) int64 { return int64(binary.BigEndian.Uint64([]byte(e.Value[:8]))) }

// assign takes one key's rows, in order of time.
func (s *sessionGroups) assign(key string, rows []int32, times []int64) error {
	s.stored = s.stored[:0]
	err := s.table.Ascend(key, times[rows[0]], maxTime, func(e state.Entry) bool {
		s.stored = append(s.stored, e)
		return startOf(e) <= times[rows[len(rows)-1]]+s.spec.Gap
	})
	for stored := s.stored; err == nil && len(rows) > 0; {
		run, n := interval{times[rows[0]], times[rows[0]] + s.spec.Gap}, 1
		for len(stored) > 0 && stored[0].Time < run.start {
			stored = stored[1:]
		}
		for err == nil {
			if len(stored) > 0 && startOf(stored[0]) <= run.end {
				run = interval{min(run.start, startOf(stored[0])), max(run.end, stored[0].Time)}
				err, stored = s.carry(key, stored[0]), stored[1:]
			} else if n < len(rows) && times[rows[n]] <= run.end {
				run.end, n = max(run.end, times[rows[n]]+s.spec.Gap), n+1
			} else {
				break
			}
		}
		for _, row := range rows[:n] {
			s.added[0].Ints[row], s.added[1].Ints[row], s.added[2].Ints[row] = run.start, run.end, int64(len(s.sessions))
		}
		s.sessions = slices.Grow(s.sessions, 1)[:len(s.sessions)+1]
		last := &s.sessions[len(s.sessions)-1] // whose buffer is used again
		*last, rows = touchedSession{key, run, binary.BigEndian.AppendUint64(last.value[:0], uint64(run.start))}, rows[n:]
	}
	return err
}

// carry takes a stored session out of the table, for the one that is being formed.
func (s *sessionGroups) carry(key string, e state.Entry) (err error) {
	for groups := e.Value[8:]; groups != ""; s.carried.N++ {
		s.carried.Cols[0].AppendInt(int64(len(s.sessions)))
		s.carried.Cols[1].AppendInt(startOf(e))
		if groups, err = column.ReadKey(groups, s.carried.Cols[groupsAt:]); err != nil {
			return errDamagedState
		}
	}
	return s.table.Add(key, negated(e))
}

// moveCarried gives the carried groups the bounds of their new sessions.
func (s *sessionGroups) moveCarried() {
	for row, number := range s.carried.Cols[0].Ints {
		run := s.sessions[number].interval
		s.carried.Cols[1].Ints[row] = run.start
		for key, bound := range s.bounds {
			if bound >= 0 {
				s.carried.Cols[groupsAt+key].Ints[row] = [2]int64{run.start, run.end}[bound]
			}
		}
	}
}

func (s *sessionGroups) keep(groups *column.Batch) error {
	for _, row := range groups.Sel {
		session := &s.sessions[groups.Cols[0].Ints[row]]
		session.value = column.AppendKey(session.value, groups.Cols[groupsAt:], row)
	}
	return s.difference.Push(withoutNumber(groups))
}
