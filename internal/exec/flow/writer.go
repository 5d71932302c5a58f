package flow

import (
	"fmt"
	"slices"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/operator"
	"github.com/tideline-data/tideline/internal/sql/agg"
	"github.com/tideline-data/tideline/internal/sql/expr"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// writer turns a table's stream into stored rows, day by day.
type writer struct {
	table   *plan.Table
	env     *Env
	mending *mending
	days    operator.DaySplitter
	groups  map[calendar.Day]*agg.Grouper
	first   *agg.Grouper // empty; all days share its compiled expressions
	spare   *agg.Grouper // drained, and kept for its memory
	bytes   int          // by which the groupers have grown since the last flush
	count   int64
	failed  expr.Failures
	report  operator.Reporter
}

func newWriter(t *plan.Table, zone *calendar.Zone, env *Env, report operator.Reporter) *writer {
	return &writer{table: t, env: env, days: operator.DaySplitter{Zone: zone}, groups: map[calendar.Day]*agg.Grouper{}, report: report}
}

func (w *writer) Push(b *column.Batch) error {
	w.count += int64(b.Len())
	for i := 0; b.Retract != nil && i < b.Len(); i++ {
		if b.Retract[b.Sel[i]] {
			w.count -= 2
		}
	}
	if w.table.Layout == nil {
		return nil
	}
	return w.days.Split(b, w.table.Day, func(day calendar.Day, sel []int32) error {
		switch rows := b.Where(sel); {
		case !w.takes(day, b.Retract != nil && slices.ContainsFunc(sel, b.Retracts)):
			return nil
		case w.table.Grouping == nil:
			rows.Cols = rows.Cols[:len(w.table.Layout.Keys)]
			return w.env.Write(w.table, day, rows)
		default:
			return w.group(day, rows)
		}
	})
}

// takes reports whether some rows of a day are to be written.
func (w *writer) takes(day calendar.Day, retract bool) bool {
	switch {
	case !w.env.Days.Has(day):
		return false
	case w.mending.outdated != nil:
		w.mending.outdated(w.table, day)
		return false
	case retract && w.env.Retracts != nil:
		w.env.Retracts(w.table, day)
	}
	return true
}

// pushStates takes rows that are already grouped: a time, and then keys and signed states.
func (w *writer) pushStates(b *column.Batch) error {
	for _, row := range b.Sel {
		w.count += b.Cols[1+len(w.table.Layout.Keys)].Ints[row]
	}
	return w.days.Split(b, 0, func(day calendar.Day, sel []int32) error {
		if !w.takes(day, false) {
			return nil
		}
		return w.write(day, &column.Batch{Cols: b.Cols[1:], N: b.N, Sel: sel})
	})
}

// beforeSessions is for the input of the sessions that pushStates takes. A session that has grown may have
// begun at any of its rows, so a mend outdates all their days. No other day has rows that stem from them.
func (w *writer) beforeSessions(time int, next operator.Sink) operator.Sink {
	return operator.SinkFunc(func(b *column.Batch) error {
		for i := 0; w.mending.outdated != nil && i < b.Len(); i++ {
			w.mending.outdated(w.table, w.days.Zone.DayOf(b.Cols[time].Ints[b.Sel[i]]))
		}
		return next.Push(b)
	})
}

func (w *writer) group(day calendar.Day, b *column.Batch) (err error) {
	g := w.groups[day]
	if g == nil {
		if w.first == nil {
			if w.first, err = agg.NewGrouper(w.table.Grouping, w.days.Zone); err != nil {
				return err
			}
		}
		if g, w.spare = w.spare, nil; g == nil {
			g = w.first.Sibling()
		}
		w.groups[day] = g
	}
	w.bytes -= g.Bytes()
	if err := g.Push(b, &w.failed); err != nil {
		return fmt.Errorf("aggregate %s for %s: %w", w.table.Model(), day, err)
	}
	w.bytes += g.Bytes()
	if len(w.failed.Rows) > 0 {
		err = w.report(b, &w.failed)
		w.failed.Reset()
	}
	return err
}

func (w *writer) flush() error {
	for day, g := range w.groups {
		if err := g.Drain(false, func(b *column.Batch) error { return w.write(day, b) }); err != nil {
			return err
		}
		w.spare = g
	}
	clear(w.groups)
	w.bytes = 0
	return nil
}

func (w *writer) write(day calendar.Day, states *column.Batch) error {
	if w.table.Layout.Retracts {
		if states = agg.Uncancelled(states, len(w.table.Layout.Keys)); states.Len() == 0 {
			return nil
		}
	}
	return w.env.Write(w.table, day, states)
}
