package tableread

import (
	"context"
	"slices"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/operator"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// Axis says which of a table's finished rows a range of time chooses.
type Axis struct {
	table *plan.Table
	zone  *calendar.Zone
	// end is the origin of the time column of a derived table that knows windows only
	// by their ends. They are chosen by their starts all the same.
	end *Origin
}

// AxisOf returns the axis of any table.
func AxisOf(project *plan.Project, t *plan.Table) Axis {
	a := Axis{table: t, zone: project.Zone}
	if t.Kind == plan.Derived && t.Time >= 0 {
		if o := OriginOf(project, t, t.Time); o.EndsWindow() {
			a.end = &o
		}
	}
	return a
}

// Step returns the spans by whose starts a range chooses.
func (a Axis) Step() calendar.Bucket {
	switch t := a.table; {
	case a.end != nil:
		return Step(a.end.stored)
	case t.Time >= 0 && t.Columns[t.Time].Type.Kind == column.Date && t.Bucket == (calendar.Bucket{}):
		return calendar.Bucket{Unit: calendar.UnitDay}
	}
	return Step(a.table)
}

// Choose returns the whole steps that a range and conditions come to, and the
// conditions with those that keep the rows to it.
func (a Axis) Choose(span Range, where []plan.Expr) (Range, []plan.Expr) {
	t := a.table
	if t.Time < 0 {
		return span, where
	}
	if a.end != nil {
		span = span.Ceil(a.Step(), a.zone)
		return span, slices.Concat(span.Map(a.windowEnd).conditions(plan.Ref(t.Time, column.TimestampType), a.zone), where)
	}
	span = span.Intersect(Bounds(where, t.Time, a.zone)).Ceil(a.Step(), a.zone)
	return span, slices.Concat(span.conditions(plan.Ref(t.Time, t.Columns[t.Time].Type), a.zone), where)
}

func (a Axis) windowEnd(start int64) int64 {
	if a.end.stored.Hop != nil {
		return WindowEnd(a.end.stored, a.zone, start)
	}
	_, end := a.end.stored.Bucket.Span(a.zone, start)
	return end
}

// Narrows reports whether a range of a derived table needs only that range of one of its Reads.
func (a Axis) Narrows(node *plan.Node) bool {
	if a.end != nil {
		return a.end.read == node
	}
	return node.Read.Narrow || a.table.Time < 0
}

// NodeReader is an operator.Reader that is also told the range of the table to read.
type NodeReader func(ctx context.Context, node *plan.Node, span Range, hints operator.Hints, emit func(*column.Batch) error) error

// Parents returns the reader on which a derived table's plan gives at least its rows in span.
func (a Axis) Parents(span Range, read NodeReader) operator.Reader {
	return func(ctx context.Context, node *plan.Node, hints operator.Hints, emit emitFunc) error {
		if a.Narrows(node) {
			return read(ctx, node, span, hints, emit)
		}
		return read(ctx, node, Always, hints, emit)
	}
}

// conditions says that a timestamp or date lies in r.
func (r Range) conditions(ref plan.Expr, zone *calendar.Zone) (where []plan.Expr) {
	add := func(op string, at int64) {
		if ref.Type.Kind == column.Date {
			at = int64(zone.DayOf(at-1) + 1)
		}
		where = append(where, plan.Expr{Type: column.BoolType, Func: op, Args: []plan.Expr{ref, plan.Const(ref.Type, column.Value{Int: at})}})
	}
	if r.From != calendar.Earliest {
		add(">=", r.From)
	}
	if r.To != calendar.Latest {
		add("<", r.To)
	}
	return where
}
