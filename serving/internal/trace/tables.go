package trace

import (
	"context"
	"slices"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/operator"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/tableread"
)

// choice is some rows of a stored table within a range, known by their stored keys.
type choice struct {
	table *plan.Table
	span  tableread.Range
	keys  *rowSet
}

// relation gives some columns of the rows that a query of any table would.
func (t *Tracer) relation(table *plan.Table, columns []int, span tableread.Range, where []plan.Expr) *node {
	span.From = max(span.From, t.Retained(table))
	if table.Kind == plan.Detail || table.Kind == plan.Aggregate {
		return t.storedRows(table, columns, span, where)
	}
	axis := tableread.AxisOf(t.Project, table)
	span, where = axis.Choose(span, where)
	var n *node
	if table.Kind == plan.Derived {
		n = t.expand(table.Root, true, func(read *plan.Node) *node {
			if axis.Narrows(read) {
				return t.parent(read, span)
			}
			return t.parent(read, tableread.Always)
		})
	} else {
		n = t.parent(&plan.Node{Fields: table.Columns, Read: &plan.Read{Table: table.Name}}, span)
	}
	for _, condition := range where {
		n = above(n, &plan.Node{Fields: n.Fields, Time: -1, Filter: &condition}, true)
	}
	return picked(n, columns, -1)
}

func above(input *node, step *plan.Node, whole bool) *node {
	step.Inputs = []*plan.Node{input.Node}
	return &node{Node: step, inputs: []*node{input}, whole: whole}
}

// picked keeps some columns of n.
func picked(n *node, columns []int, time int) *node {
	step := &plan.Node{Time: time, Project: &plan.Compute{Exprs: refs(n.Fields, columns)}}
	for _, c := range columns {
		step.Fields = append(step.Fields, n.Fields[c])
	}
	return above(n, step, false)
}

// expand makes the nodes of a plan, with what read gives in place of each Read.
func (t *Tracer) expand(n *plan.Node, whole bool, read func(*plan.Node) *node) *node {
	if n.Read != nil {
		return read(n)
	}
	expanded := &node{Node: n, whole: whole}
	for _, input := range n.Inputs {
		expanded.inputs = append(expanded.inputs, t.expand(input, whole, read))
	}
	return expanded
}

// positions finds some fields among others.
func positions(all, some []column.Field) []int {
	at := make([]int, len(some))
	for i, f := range some {
		if at[i] = slices.Index(column.Names(all), f.Name); at[i] < 0 {
			at[i] = column.Find(all, f.Name)
		}
	}
	return at
}

// parent gives the rows of a Read of a whole input.
func (t *Tracer) parent(read *plan.Node, span tableread.Range) *node {
	name := read.Read.Table
	if table := t.Project.Table(name); table != nil {
		return t.relation(table, positions(table.Columns, read.Fields), span, nil)
	}
	if d := t.Project.Dimension(name); d != nil {
		return t.newestSnapshot(d, read)
	}
	s := t.Project.Source(name)
	if s == nil { // a SELECT without FROM
		return &node{Node: read, read: func(context.Context, demand) (rows, identities *column.Batch, err error) {
			return &column.Batch{N: 1, Sel: column.All(1)}, nil, nil
		}}
	}
	if !s.ChangeLog() {
		return t.sources[name].leaf(read, demand{})
	}
	messages := t.sources[name].leaf(&plan.Node{Fields: append(s.Fields(), plan.ChangeFields()...), Time: -1, Read: read.Read}, demand{})
	current := above(messages, &plan.Node{Fields: s.Fields(), Time: -1, Retracts: true, Upsert: &plan.Upsert{ID: s.Index(s.ID...)}}, false)
	return picked(current, positions(current.Fields, read.Fields), -1)
}

// storedRows is a leaf that reads the warehouse, and notes which rows to follow into the table's stream.
func (t *Tracer) storedRows(table *plan.Table, columns []int, span tableread.Range, where []plan.Expr) *node {
	n := &node{Node: &plan.Node{Time: -1, Read: &plan.Read{Table: table.Name}}}
	for _, c := range columns {
		n.Fields = append(n.Fields, table.Columns[c])
	}
	q := tableread.Query{Table: table, Range: span, Columns: columns, Where: where}
	var keys []column.Field
	if table.Layout != nil { // or the query is refused
		keys = table.Layout.Keys
		q.Table, q.Columns = withKeys(table, columns)
		n.traced = t.choiceOf(table, span).keys
	}
	n.read = func(ctx context.Context, d demand) (rows, identities *column.Batch, err error) {
		held := operator.NewRows(column.Types(slices.Concat(n.Fields, keys)), t.held)
		keep, err := t.into(held, d)
		if err == nil {
			err = t.Stored(ctx, q, keep)
		}
		all := plan.UpTo(len(held.Cols))
		return held.Pick(all[:len(columns)]), held.Pick(all[len(columns):]), err
	}
	return n
}

// withKeys returns a table that shows all its stored keys, and where some columns and then those keys are in it.
func withKeys(table *plan.Table, columns []int) (*plan.Table, []int) {
	shown, keys := *table, table.Layout.Keys
	if table.Kind == plan.Detail {
		shown.Columns = keys
	} else {
		shown.Columns, shown.Finish = slices.Concat(table.Columns, keys), slices.Concat(table.Finish, refs(keys, plan.UpTo(len(keys))))
	}
	return &shown, slices.Concat(columns, plan.UpTo(len(shown.Columns))[len(shown.Columns)-len(keys):])
}

func (t *Tracer) choiceOf(table *plan.Table, span tableread.Range) *choice {
	at := slices.IndexFunc(t.stored, func(c *choice) bool { return c.table == table && c.span == span })
	if at < 0 {
		at, t.stored = len(t.stored), append(t.stored, &choice{table, span, newRowSet(column.Types(table.Layout.Keys), t.held)})
	}
	return t.stored[at]
}

// follow traces the rows of a table's stream that are stored as the chosen ones.
func (t *Tracer) follow(ctx context.Context, c *choice) (*result, error) {
	table, zone := c.table, t.Project.Zone
	exprs := refs(table.Root.Fields, plan.UpTo(min(len(table.Layout.Keys), len(table.Root.Fields))))
	if table.Grouping != nil {
		exprs = table.Grouping.Keys
	}
	// A hop's window is not its panes' key. A detail row's double may be a sum, whose last digit can differ.
	var compared []int
	var keys []plan.Expr
	for key, e := range exprs {
		if (table.Hop == nil || key != table.Layout.Time) && (table.Kind != plan.Detail || !table.Root.Retracts || e.Type != column.DoubleType) {
			compared, keys = append(compared, key), append(keys, e)
		}
	}
	chosen := c.keys.rows.Batch
	d, err := t.among(keys, chosen.Pick(compared))
	if err != nil {
		return nil, err
	}
	day := calendar.Bucket{Unit: calendar.UnitDay}
	days := joined([]tableread.Range{c.span.Ceil(day, zone)})
	if table.Layout.Time >= 0 {
		times := t.spansOf(table, chosen)
		if table.Hop != nil {
			d = d.and(t.bucketWithin(exprs[table.Layout.Time], times))
		}
		days = times.each(func(r tableread.Range) tableread.Range {
			return tableread.Range{From: day.Floor(zone, r.From), To: day.Ceil(zone, r.To)}
		})
	}
	reach := table.Reach
	if reach.Sessions {
		reach.After = calendar.Latest
	}
	r, err := t.evaluate(ctx, t.stream(table, days.wider(reach.Before, reach.After)), d.and(within(table.Day, days)))
	if err != nil {
		return nil, err
	}
	rows := r.rows
	if table.Hop != nil {
		if rows, err = t.inWindows(table, rows, chosen, compared); err != nil {
			return nil, err
		}
	}
	return r, t.mark(ctx, r, rows)
}

// spansOf returns the times that the buckets or windows of some stored keys cover.
func (t *Tracer) spansOf(table *plan.Table, keys *column.Batch) spans {
	var starts []int64
	for _, row := range keys.Sel {
		starts = append(starts, keys.Cols[table.Layout.Time].Ints[row])
	}
	slices.Sort(starts)
	var all []tableread.Range
	for _, start := range slices.Compact(starts) {
		_, end := table.Bucket.Span(t.Project.Zone, start)
		if table.Hop != nil && table.Hop.Cumulative { // its key is the window's last pane
			start = tableread.FirstWindow(table, t.Project.Zone, start)
		} else if table.Hop != nil {
			end = tableread.WindowEnd(table, t.Project.Zone, start)
		}
		all = append(all, tableread.Range{From: start, To: end})
	}
	return joined(all)
}

// inWindows keeps the rows of a hop's stream whose panes lie in a chosen window of their own group.
func (t *Tracer) inWindows(table *plan.Table, rows, chosen *column.Batch, groups []int) (*column.Batch, error) {
	byGroup, cols := map[string][]int32{}, chosen.Pick(groups).Cols
	for _, row := range chosen.Sel {
		group := string(column.AppendKey(nil, cols, row))
		byGroup[group] = append(byGroup[group], row)
	}
	windows := map[string]spans{}
	for group, sel := range byGroup {
		windows[group] = t.spansOf(table, chosen.Where(sel))
	}
	keys, err := t.values(table.Grouping.Keys, rows)
	if err != nil {
		return nil, err
	}
	panes, cols := keys.Cols[table.Layout.Time].Ints, keys.Pick(groups).Cols
	return where(rows, func(row int32) bool {
		return windows[string(column.AppendKey(nil, cols, row))].meet(panes[row], panes[row])
	}), nil
}

// stream spells a stored table's steps out down to the sources, of whose events only those at some times can matter.
func (t *Tracer) stream(table *plan.Table, times spans) *node {
	return t.expand(table.Root, false, func(read *plan.Node) *node {
		if parent := t.Project.Table(read.Read.Table); parent != nil && slices.Equal(read.Fields, parent.Root.Fields) {
			return t.stream(parent, times)
		} else if parent != nil {
			return picked(t.stream(parent, times), positions(parent.Root.Fields, read.Fields), read.Time)
		}
		e := t.sources[read.Read.Table]
		if e.source.ChangeLog() { // a message of any day may replace a row
			return e.leaf(read, demand{})
		}
		return e.leaf(read, within(e.time, times))
	})
}
