package diff

import (
	"context"
	"maps"
	"slices"

	"github.com/tideline-data/tideline/batchlayer/internal/engine"
	"github.com/tideline-data/tideline/batchlayer/internal/inputs"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/operator"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/tableread"
)

// version is a table as one of the projects defines it. It gives the rows that a query would.
type version struct {
	*run
	project *plan.Project
	table   *plan.Table
}

func (r *run) versionOf(p *plan.Project, t *plan.Table) *version {
	if t == nil {
		return nil
	}
	return &version{run: r, project: p, table: t}
}

// prepare asks for the stored rows behind a span.
func (v *version) prepare(ctx context.Context, span tableread.Range) error {
	for _, name := range v.table.Dimensions {
		if d := v.project.Dimension(name); d != nil {
			if _, err := v.newest.Choose(ctx, d, calendar.AllDays.To); err != nil {
				return err
			}
		}
	}
	if v.table.Kind != plan.Derived {
		days, err := v.daysOf(span)
		v.need(v.project, v.table, days)
		return err
	}
	axis := tableread.AxisOf(v.project, v.table)
	span, _ = axis.Choose(span, nil)
	visit := axis.Parents(span, func(ctx context.Context, n *plan.Node, span tableread.Range, _ operator.Hints, _ emitFunc) error {
		return v.versionOf(v.project, v.project.Table(n.Read.Table)).prepare(ctx, span)
	})
	var err error
	v.table.Root.Walk(func(n *plan.Node) {
		if err == nil && n.Read != nil && v.project.Table(n.Read.Table) != nil {
			err = visit(ctx, n, operator.Hints{}, nil)
		}
	})
	return err
}

// daysOf returns the days that hold a stored table's rows for a span.
func (v *version) daysOf(span tableread.Range) (calendar.Days, error) {
	reader, err := tableread.Prepare(tableread.Query{Table: v.table, Zone: v.zone, Range: span})
	if err != nil {
		return calendar.Days{}, err
	}
	return reader.Days(), nil
}

// read passes the table's rows in a span to emit.
func (v *version) read(ctx context.Context, span tableread.Range, emit emitFunc) error {
	if v.table.Kind != plan.Derived {
		return v.finish(ctx, span, emit)
	}
	axis := tableread.AxisOf(v.project, v.table)
	span, where := axis.Choose(span, nil)
	chosen, err := operator.Where(where, v.zone, emit)
	if err != nil {
		return err
	}
	rows, err := operator.Run(ctx, v.table.Root, v.zone, v.budget(), axis.Parents(span, v.readParent))
	if err != nil {
		return err
	}
	return chosen(rows)
}

func (v *version) readParent(ctx context.Context, n *plan.Node, span tableread.Range, _ operator.Hints, emit emitFunc) error {
	if parent := v.project.Table(n.Read.Table); parent != nil {
		return v.versionOf(v.project, parent).read(ctx, span, inputs.Picking(parent.Columns, n.Fields, emit))
	}
	found, err := inputs.Dimensions{Engine: v.engine, Project: v.project, Holdings: v.holdings, Snapshots: v.newest}.Read(ctx, n, emit)
	if !found {
		return diag.New(diag.BadQuery, "it reads %q, which is neither a model nor a dimension", n.Read.Table)
	}
	return err
}

// finish turns stored rows into the table's own, a part at a time.
func (v *version) finish(ctx context.Context, span tableread.Range, emit emitFunc) error {
	t := v.table
	days, err := v.daysOf(span)
	if err != nil {
		return err
	}
	var keys []int
	if t.Layout.Merges {
		keys = slices.DeleteFunc(engine.KeyColumns(t.Layout), func(key int) bool { return t.Hop != nil && key == t.Layout.Time })
	}
	parts, err := v.divide(ctx, v.stored[t.Layout.ID].on(days), keys)
	for i := 0; err == nil && i < len(parts); i++ {
		err = tableread.Audit(ctx, t, v.zone, span, func(add emitFunc) error { return engine.ReadBlocks(ctx, parts[i], add) }, emit)
	}
	return err
}

// failures gives the rows that the model's own steps leave out because an expression fails on them.
func (v *version) failures(span tableread.Range) (all catalog.Failures) {
	for _, t := range v.project.Stored() {
		if s := v.stored[t.Layout.ID]; s != nil && t.Model() == v.table.Name {
			for _, day := range slices.Sorted(maps.Keys(s.failures)) {
				if span.Days(v.zone).Has(day) {
					all = all.Add(s.failures[day])
				}
			}
		}
	}
	return all
}

// isMeasure reports whether a column measures a row and does not name it. Where rows are not groups, amounts do.
func (v *version) isMeasure(c int) bool {
	kind := v.table.Columns[c].Type.Kind
	return tableread.IsMeasure(v.table, c) || v.table.Kind != plan.Aggregate && (kind == column.Decimal || kind == column.Double)
}
