package query

import (
	"context"
	"errors"
	"slices"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/base/memory"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/operator"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/tableread"
)

// emitFunc takes batches on loan.
type emitFunc = func(*column.Batch) error

// reading reads tables of any kind as they are in one view.
type reading struct {
	*Engine
	view    catalog.View
	project *plan.Project
	zone    *calendar.Zone
	layer   catalog.Layer
	now     int64
	budget  *memory.Budget // nil until rows are computed
	// inputs notes what is read. A snapshot or the lake's files, once noted, are
	// the ones that every later read uses.
	inputs *inputs
	// top, if not nil, takes the events of the source that is being read, and wants only the oldest or the newest.
	top         *operator.TopN
	newestFirst bool
}

// read passes a query's rows to emit. With a nil emit it reads nothing, and only
// notes the inputs.
func (r reading) read(ctx context.Context, q tableread.Query, emit emitFunc) error {
	q.Zone, q.Memory = r.zone, r.budget
	r.inputs.note(catalog.Erased(r.view.State))
	q.Range.From = max(q.Range.From, r.retained(q.Table))
	switch q.Table.Kind {
	case plan.Detail, plan.Aggregate:
		return r.readStored(ctx, q, emit)
	}
	q, emit, err := r.filtering(q, emit)
	switch {
	case err != nil:
		return err
	case r.project.Source(q.Table.Name) != nil: // or a dimension that a change log feeds
		r.inputs.archived = append(r.inputs.archived, q.Table.Name)
		return r.readSource(ctx, q, emit)
	case q.Table.Kind == dimensionKind:
		return r.readDimension(ctx, r.project.Dimension(q.Table.Name), emit)
	}
	return r.readDerived(ctx, q, emit)
}

// retained returns the start of the oldest bucket that is served. Days are removed
// whole, so a longer bucket goes as soon as its first day has.
func (r reading) retained(t *plan.Table) int64 {
	if t.Retention == 0 {
		return calendar.Earliest
	}
	limit := calendar.FloorDiv(r.now-t.Retention, calendar.Second) * calendar.Second
	start, end := tableread.Step(t).Span(r.zone, limit)
	if _, midnight, _ := r.zone.Bounds(limit); start < midnight {
		return end
	}
	return start
}

func (r reading) readStored(ctx context.Context, q tableread.Query, emit emitFunc) error {
	reader, err := tableread.Prepare(q)
	if err != nil {
		return err
	}
	selection, err := r.selection(r.project.Table(q.Table.Name), reader.Days())
	if err != nil {
		return err
	}
	if err := r.noteStored(ctx, reader, selection); err != nil || emit == nil {
		return err
	}
	err = reader.Read(ctx, r.env.Warehouse, selection.Segments, emit)
	if len(selection.Segments) == 0 || ctx.Err() != nil {
		return err
	}
	// A warehouse that was lost gives no rows or no table. Asking afterwards also
	// catches one that was lost during the scan.
	switch identity, failure := r.env.Warehouse.Identity(ctx); {
	case failure == nil && identity != r.view.Live.Warehouse:
		return diag.New(diag.Unavailable, "the warehouse has lost its contents since %s was written", q.Table.Model()).WithHint(rebuildHint)
	case err == nil:
		return failure
	}
	return err
}

// filtering wraps emit in the range, conditions and columns of a query for a table
// that is not stored, and returns the query with the range that is left to read.
func (r reading) filtering(q tableread.Query, emit emitFunc) (tableread.Query, emitFunc, error) {
	t := q.Table
	var where, columns []plan.Expr
	for _, e := range q.Where {
		where = append(where, e.Conjuncts()...)
	}
	q.Range, where = tableread.AxisOf(r.project, t).Choose(q.Range, where)
	if emit == nil {
		return q, nil, nil
	}
	for _, c := range q.Columns {
		columns = append(columns, plan.Ref(c, t.Columns[c].Type))
	}
	emit, err := operator.Select(where, columns, r.zone, emit)
	return q, emit, err
}

func (r reading) readDerived(ctx context.Context, q tableread.Query, emit emitFunc) error {
	r.inputs.note(q.Table.Name, q.Table.Hash, q.Range)
	parent := tableread.AxisOf(r.project, q.Table).Parents(q.Range, r.readNode)
	if emit == nil {
		var err error
		for _, node := range reads(q.Table.Root) {
			if err == nil {
				err = parent(ctx, node, operator.Hints{}, nil)
			}
		}
		return err
	}
	rows, err := operator.Run(ctx, q.Table.Root, r.zone, r.budget, parent)
	if err != nil {
		return err
	}
	return emit(rows)
}

// reads lists the nodes under root that read a table.
func reads(root *plan.Node) (nodes []*plan.Node) {
	root.Walk(func(n *plan.Node) {
		if n.Read != nil && n.Read.Table != "" {
			nodes = append(nodes, n)
		}
	})
	return nodes
}

// readNode gives the fields of a Read.
func (r reading) readNode(ctx context.Context, node *plan.Node, span tableread.Range, hints operator.Hints, emit emitFunc) error {
	q := tableread.Query{Table: relation(r.project, node.Read.Table), Range: span}
	if q.Table == nil {
		return errors.New("the plan reads the unknown table " + node.Read.Table)
	}
	if node.Read.RollUp != nil {
		return r.read(ctx, tableread.RolledUp(q.Table, node.Read.RollUp), emit)
	}
	if s := r.project.Source(node.Read.Table); s != nil {
		q.Table.Columns = s.WithLineage()
	}
	for _, f := range node.Fields {
		at := slices.Index(column.Names(q.Table.Columns), f.Name)
		if at < 0 {
			if at = column.Find(q.Table.Columns, f.Name); at < 0 {
				return errors.New("the plan reads the unknown column " + q.Table.Name + "." + f.Name)
			}
		}
		q.Columns = append(q.Columns, at)
	}
	if r.top = nil; hints.Top != nil && r.project.Source(node.Read.Table) != nil && q.Columns[hints.By.Column] == q.Table.Time {
		r.top, r.newestFirst = hints.Top, hints.By.Descending
	}
	for _, e := range hints.Where {
		q.Where = append(q.Where, e.Substitute(func(ref plan.Expr) plan.Expr { return plan.Ref(q.Columns[ref.Column], ref.Type) }))
	}
	return r.read(ctx, q, emit)
}

func (r reading) readDimension(ctx context.Context, d *plan.Dimension, emit emitFunc) error {
	snapshot, noted := r.inputs.snapshots[d.Name]
	if !noted {
		var err error
		if snapshot, err = r.Dimensions.ForBatch(ctx, d, calendar.AllDays.To); err != nil {
			return err
		}
		r.inputs.snapshots[d.Name] = snapshot
		r.inputs.note(d.Name, snapshot)
	}
	if emit == nil {
		return nil
	}
	return r.Dimensions.Scan(ctx, d, snapshot, emit)
}
