package trace

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/operator"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// events reads a source: the lake's files, and then what only the log has. Until the end
// it reads only fields, by whose values an event is known.
type events struct {
	*Tracer
	source *plan.Source
	fields []column.Field
	time   int // among fields, or -1
	// identity is what repeats of an event share, the id first and the time last. It is nil if the source has no repeats.
	identity []int
	traced   *rowSet

	holdings *source.Holdings
	// useful names the files in which any row was demanded, outside which there is no traced one.
	useful map[string]bool
}

// newEvents prepares to read all the columns of s that a table depends on.
func (t *Tracer) newEvents(s *plan.Source, table *plan.Table) *events {
	e := &events{Tracer: t, source: s, useful: map[string]bool{}}
	declared := func(names ...string) (fields []column.Field) {
		for _, c := range s.Index(names...) {
			fields = append(fields, s.Columns[c].Field)
		}
		return fields
	}
	if s.Time != "" {
		e.fields = declared(s.Time)
	}
	if table.Name == s.Name || s.Versioned {
		e.fields = union(e.fields, s.Fields())
	}
	e.addReads(table, map[*plan.Table]bool{})
	if s.ChangeLog() {
		e.fields = union(e.fields, plan.ChangeFields())
	} else if len(s.ID) > 0 {
		identity := declared(slices.Concat(s.ID, s.Key, []string{s.Time})...)
		e.fields = union(e.fields, identity)
		e.identity = positions(e.fields, identity)
	}
	e.time, e.traced = column.Find(e.fields, s.Time), newRowSet(column.Types(e.fields), t.held)
	return e
}

func (e *events) addReads(table *plan.Table, seen map[*plan.Table]bool) {
	if table == nil || table.Root == nil || seen[table] {
		return
	}
	seen[table] = true
	table.Root.Walk(func(n *plan.Node) {
		if n.Read != nil && n.Read.Table == e.source.Name {
			e.fields = union(e.fields, n.Fields)
		} else if n.Read != nil {
			e.addReads(e.Project.Table(n.Read.Table), seen)
		}
	})
}

// union adds to fields those of more whose names it lacks.
func union(fields, more []column.Field) []column.Field {
	fields = slices.Clip(fields)
	for _, f := range more {
		if column.Find(fields, f.Name) < 0 {
			fields = append(fields, f)
		}
	}
	return fields
}

// leaf is the node for a Read of the source. bound is over e.fields.
func (e *events) leaf(read *plan.Node, bound demand) *node {
	columns := positions(e.fields, read.Fields)
	return &node{Node: read, traced: e.traced, read: func(ctx context.Context, d demand) (rows, identities *column.Batch, err error) {
		d, err = e.through(d, func(c int) (plan.Expr, bool) { return plan.Ref(columns[c], read.Fields[c].Type), true })
		if err == nil {
			identities, err = e.find(ctx, d.and(bound))
		}
		if err != nil {
			return nil, nil, err
		}
		return identities.Pick(columns), identities, nil
	}}
}

// find returns the events that d chooses. Only the ids of those can be held, so repeats take a second reading.
func (e *events) find(ctx context.Context, d demand) (*column.Batch, error) {
	found := operator.NewRows(column.Types(e.fields), e.held)
	if e.replaying {
		d = d.and(e.onlyTraced())
	}
	if e.identity == nil {
		return found.Batch, e.scan(ctx, e.fields, d, found)
	}
	records := operator.NewRows(column.Types(e.fields), e.Memory.Account(heldRows))
	defer records.Release()
	keep, err := e.into(found, d)
	if err == nil {
		err = e.scan(ctx, e.fields, d, records)
	}
	if err != nil {
		return nil, err
	}
	return found.Batch, e.scanFirsts(ctx, e.fields, records.Batch, keep)
}

// onlyTraced demands the traced events.
func (e *events) onlyTraced() demand {
	d := demand{keys: []keyConstraint{{refs(e.fields, plan.UpTo(len(e.fields))), e.traced}}}
	if e.source.ChangeLog() { // a delete may have no time
		return d
	}
	return d.and(within(e.time, secondsOf(e.traced.rows.Batch, e.time)))
}

// scanFirsts gives the first record of each event that some records are of.
func (e *events) scanFirsts(ctx context.Context, fields []column.Field, records *column.Batch, next operator.Sink) error {
	return e.briefly(func() error {
		copies, err := e.among(refs(e.fields, e.identity), records.Pick(e.identity))
		if err != nil {
			return err
		}
		ids := e.Memory.Account("the ids of the events that it traces")
		defer ids.Release()
		id := operator.Identity{Columns: e.identity, ID: e.identity[:len(e.source.ID)], Time: e.time}
		return e.scan(ctx, fields, copies, operator.NewQueryDedupe(id, ids, next))
	})
}

// scan gives the records that d chooses, each partition's day in the order of the log. fields start with e.fields.
func (e *events) scan(ctx context.Context, fields []column.Field, d demand, next operator.Sink) error {
	sieve, err := e.sieve(d)
	if err != nil || d.impossible() {
		return err
	}
	if e.holdings == nil {
		if e.holdings, err = e.Archive.Holdings(ctx, e.source.Name); err != nil {
			return err
		}
	}
	r, ends := source.Request{Source: e.source, Columns: column.Names(fields), Seek: e.seek(d)}, e.Ends[e.source.Name]
	again := slices.ContainsFunc(d.keys, func(k keyConstraint) bool { return k.values == e.traced })
	for _, day := range slices.Sorted(maps.Keys(e.holdings.Days)) {
		for _, f := range e.holdings.Days[day] {
			if f.Partition >= len(ends) {
				continue
			}
			f, counts := f.Between(0, ends[f.Partition])
			outside := func(c timeConstraint) bool { return c.column == e.time && !c.spans.meet(f.MinTime, f.MaxTime) }
			if !counts || slices.ContainsFunc(d.times, outside) || again && !e.useful[f.Name] {
				continue
			}
			err := e.Archive.Scan(ctx, r, f, func(some source.Events) error {
				rows := sieve(some.Batch)
				if rows.Len() > 0 {
					e.useful[f.Name] = true
				}
				return next.Push(rows)
			})
			if err != nil {
				return err
			}
		}
	}
	return e.scanLog(ctx, r, func(b *column.Batch) error { return next.Push(sieve(b)) })
}

// scanLog gives the records that are not archived yet.
func (e *events) scanLog(ctx context.Context, r source.Request, emit operator.SinkFunc) error {
	for partition, end := range e.Ends[e.source.Name] {
		at := source.Beginning
		if partition < len(e.holdings.Archived) {
			at = e.holdings.Archived[partition]
		}
		for r.Below = end; at.Offset < end; {
			all, next, err := e.Feed.Read(ctx, r, partition, at, 100*time.Millisecond)
			for i := 0; err == nil && i < len(all); i++ {
				err = emit(all[i].Batch)
			}
			if at, err = next, cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
		}
	}
	return nil
}

// seek returns the values that d allows in a bigint column, by which the lake passes over files.
func (e *events) seek(d demand) *source.Seek {
	for _, k := range d.keys {
		for i, x := range k.exprs {
			if values := k.values.rows.Cols[i]; x.IsColumn() && x.Type == column.BigintType && !slices.Contains(values.Nulls, true) {
				return &source.Seek{Column: e.fields[x.Column].Name, Values: slices.Compact(slices.Sorted(slices.Values(values.Ints)))}
			}
		}
	}
	return nil
}

// input reads the traced events once more, with all their columns.
func (e *events) input() Input {
	in := Input{Name: e.source.Name, Dimension: e.source.Versioned, Fields: e.source.Fields()}
	order := []string{e.source.Time}
	if e.source.ChangeLog() {
		in.Fields, order = union(in.Fields, plan.ChangeFields()[:2]), append(order, plan.CommittedAt)
	}
	for _, name := range order {
		if c := column.Find(in.Fields, name); c >= 0 {
			in.Order = append(in.Order, plan.Order{Column: c})
		}
	}
	in.Rows = func(ctx context.Context, emit func(*column.Batch) error) error {
		fields := union(e.fields, in.Fields)
		shown := operator.Pick{Sink: operator.SinkFunc(emit), Columns: positions(fields, in.Fields)}
		if e.identity == nil {
			return e.scan(ctx, fields, e.onlyTraced(), shown)
		}
		keep, err := e.into(shown, e.onlyTraced())
		if err != nil {
			return err
		}
		return e.scanFirsts(ctx, fields, e.traced.rows.Batch, keep)
	}
	return in
}
