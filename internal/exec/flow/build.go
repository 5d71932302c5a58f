package flow

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/operator"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/exec/state"
	"github.com/tideline-data/tideline/internal/sql/expr"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// builder makes a task's operators, from each table's output back to its inputs.
type builder struct {
	*Task
	outputs map[string]*operator.Fork // of sources and tables, by name
}

func (b builder) tables(prefix string) operator.Tables {
	return func(name string) *state.Table {
		b.used[prefix+name] = true
		return b.env.State.Table(prefix + name)
	}
}

func (b builder) source(r source.Request) operator.Sink {
	s, fields, out := r.Source, requested(r), &operator.Fork{}
	b.outputs[s.Name] = out
	if !deduplicated(s) {
		return out
	}
	names := slices.Clone(s.ID)
	for _, name := range append(slices.Clone(s.Key), s.Time) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	id := operator.Identity{Columns: positions(fields, names), ID: positions(fields, s.ID), Time: column.Find(fields, s.Time)}
	dedupe := operator.NewDedupe(id, b.tables("source/"+s.Name+"/"), b.env.IDBytes, out)
	b.dedupes = append(b.dedupes, dedupe)
	return dedupe
}

func (b builder) table(ctx context.Context, t *plan.Table) error {
	out := &operator.Fork{}
	b.outputs[t.Name] = out
	if b.graph.written[t] {
		w := newWriter(t, b.graph.project.Zone, &b.env, b.reporter(t, t.Root.Fields, t.Root.Time))
		w.mending = &b.mending
		b.writers, out.Sinks = append(b.writers, w), append(out.Sinks, w)
	}
	if err := b.node(ctx, t, t.Root, out); err != nil || !b.graph.options.Publish || !b.graph.written[t] || t.Publish == "" {
		return err
	}
	publish := operator.SinkFunc(func(rows *column.Batch) error { return b.env.Publish(t, rows) })
	if steps := b.graph.upserts[t]; steps != nil {
		name := "table/" + t.Name + "/publish/"
		gate := operator.NewGate(t.Columns, b.tables(name), func() bool { return b.env.Publishes(t) }, publish)
		rows := &queue{name: name + "rows", step: gate}
		b.gates[t.Name] = &queue{name: name + "release", step: gate, input: operator.ReleaseInput, urgent: true}
		err := b.node(ctx, t, steps, rows)
		b.queues = append(b.queues, rows, b.gates[t.Name])
		return err
	}
	out.Sinks = append(out.Sinks, operator.SinkFunc(func(rows *column.Batch) error {
		if !b.env.Publishes(t) || b.mending.pass == source.PutBack { // the topic has those rows
			return nil
		}
		return publish(rows)
	}))
	return nil
}

// node makes the operators that send n's rows to next.
func (b builder) node(ctx context.Context, t *plan.Table, n *plan.Node, next operator.Sink) error {
	if n.Read != nil {
		var fields []column.Field
		if parent := b.graph.project.Table(n.Read.Table); parent != nil {
			fields = parent.Root.Fields
		} else {
			fields = requested(b.graph.Sources[b.graph.sourceIndex(n.Read.Table)])
		}
		from := b.outputs[n.Read.Table]
		from.Sinks = append(from.Sinks, operator.Pick{Sink: b.unlessSkipped(t, next), Columns: columnsRead(n, fields)})
		return nil
	}
	report := b.reporter(t, n.Inputs[0].Fields, n.Inputs[0].Time)
	if n.StreamJoin != nil {
		pair := operator.PairFields(n)
		report = b.reporter(t, pair, len(pair)-1)
	}
	b.outlets[n] = outlet{next: next, report: report}
	rate, err := b.matchRate(t, n)
	if err != nil {
		return err
	}
	inputs, queues, err := b.step(ctx, t, n, report, next)
	queues = append(queues, b.sample(n, rate, inputs)...)
	for side := 0; err == nil && side < len(inputs); side++ {
		to := inputs[side]
		if at, ok := b.graph.exchanges[inlet{n, side}]; ok {
			b.exchanges[at], to = to, operator.SinkFunc(func(rows *column.Batch) error { return b.env.Shuffle(at, rows) })
		}
		if n.Group != nil {
			if n.Group == t.Grouping { // it is for the table's topic, and the table's writer reports the same rows
				report = func(*column.Batch, *expr.Failures) error { return nil }
			}
			to, err = operator.NewPartial(n.Group, n.Inputs[0].Retracts, b.graph.project.Zone, report, to)
		}
		if err == nil {
			err = b.node(ctx, t, n.Inputs[side], to)
		}
	}
	b.queues = append(b.queues, queues...)
	return err
}

// step makes n's own operator. It returns a sink for each of its inputs, and its queues, if it has state.
func (b builder) step(ctx context.Context, t *plan.Table, n *plan.Node, report operator.Reporter, next operator.Sink) (inputs []operator.Sink, queues []*queue, err error) {
	zone, only := b.graph.project.Zone, next
	switch {
	case n.Filter != nil:
		only, err = operator.NewFilter(*n.Filter, zone, report, next)
	case n.Project != nil:
		only, err = operator.NewProject(n.Project, zone, report, next)
	case n.Unnest != nil:
		only, err = operator.NewUnnest(n, zone, report, next)
	case n.Lookup != nil && (!n.Lookup.Restates || !b.env.Switches):
		only, err = operator.NewLookup(n, zone, b.finder(ctx, n, b.env.Snapshot), report, next)
	case n.Union == nil:
		return b.statefulStep(ctx, t, n, report, next)
	}
	return slices.Repeat([]operator.Sink{only}, len(n.Inputs)), nil, err
}

func (b builder) statefulStep(ctx context.Context, t *plan.Table, n *plan.Node, report operator.Reporter, next operator.Sink) (inputs []operator.Sink, queues []*queue, err error) {
	name := b.graph.names[n]
	step, err := b.stateful(ctx, t, n, report, next)
	session, _ := groupedSession(t) // each batch replaces every session that it touches
	for side := range n.Inputs {
		q := &queue{name: name + strconv.Itoa(side), step: step, input: side, large: session == n}
		// The right side goes first, so that a left row finds its partner at once if both have come.
		inputs, queues = append(inputs, q), slices.Insert(queues, 0, q)
	}
	if session == n && b.graph.options.Tasks > 0 {
		inputs[0] = b.writers[len(b.writers)-1].beforeSessions(n.Inputs[0].Time, inputs[0])
	}
	if n.Lookup != nil {
		q := &queue{name: name + "switches", step: step, input: operator.SwitchInput, urgent: true}
		queues, b.switches[n.Lookup.Dimension] = append(queues, q), append(b.switches[n.Lookup.Dimension], q)
	}
	return inputs, queues, err
}

func (b builder) stateful(ctx context.Context, t *plan.Table, n *plan.Node, report operator.Reporter, next operator.Sink) (operator.Stateful, error) {
	zone, tables := b.graph.project.Zone, b.tables(b.graph.names[n])
	session, grouping := groupedSession(t)
	switch {
	case session == n && b.graph.options.Tasks > 0: // batch has all of a session's rows before it gives any
		w := b.writers[len(b.writers)-1]
		return operator.NewSessionGroups(n, grouping, zone, tables, report, operator.SinkFunc(w.pushStates))
	case n.Lookup != nil:
		former := func(s *source.Snapshot) operator.Finder {
			if s == nil {
				return b.finder(ctx, n, b.env.Dimensions.ForSpeed)
			}
			return b.finder(ctx, n, func(context.Context, *plan.Dimension, calendar.Day) (source.Snapshot, error) { return *s, nil })
		}
		return operator.NewRestatingLookup(n, zone, b.finder(ctx, n, b.env.Snapshot), former, tables, report, next)
	case n.StreamJoin != nil:
		return operator.NewJoin(n, zone, tables, report, next)
	case n.AsOf != nil:
		return operator.NewAsOf(n, tables, next), nil
	case n.Session != nil && b.env.Session != nil:
		return operator.NewSession(n, tables, func(start, end int64) { b.env.Session(t, start, end) }, next), nil
	case n.Session != nil:
		return operator.NewSession(n, tables, nil, next), nil
	case n.First != nil:
		return operator.NewFirst(n, zone, tables, next), nil
	case n.Window != nil:
		return operator.NewWindow(ctx, n, zone, tables, report, next), nil
	case n.Group != nil:
		return operator.NewGroup(n, tables, b.reporter(t, n.Fields, n.Time), next), nil
	case n.Process != nil:
		return operator.NewProcess(n, tables, report, next)
	case n.Upsert != nil:
		return operator.NewUpsert(n, tables, next), nil
	}
	return nil, errors.New("the plan has a step that cannot run on a stream")
}

func (b builder) finder(ctx context.Context, n *plan.Node, choose Chooser) operator.Finder {
	d := b.graph.project.Dimension(n.Lookup.Dimension)
	columns := d.Index(n.Lookup.Columns...)
	find := func(day calendar.Day, keys *column.Batch, found []int32) (*column.Batch, error) {
		snapshot, err := choose(ctx, d, day)
		if err != nil {
			return nil, err
		}
		rows, err := b.env.Dimensions.Lookup(ctx, d, snapshot, keys, found)
		if err != nil {
			return nil, err
		}
		return rows.Pick(columns), nil
	}
	if rate := b.rates[n]; rate != nil {
		return rate.Counting(find)
	}
	return find
}

// reporter passes on the failures among rows that start with the given fields. A row
// without a time counts on the first day that is passed on.
func (b builder) reporter(t *plan.Table, fields []column.Field, time int) operator.Reporter {
	zone := b.graph.project.Zone
	return func(rows *column.Batch, failed *expr.Failures) error {
		for i, row := range failed.Rows {
			day, count := b.env.Days.From, int64(1)
			if time >= 0 && !rows.Cols[time].Nulls[row] {
				day = zone.DayOf(rows.Cols[time].Ints[row])
			}
			if rows.Retracts(row) {
				count = -1
			}
			if b.env.Days.Has(day) {
				b.env.Fail(t, day, count, failed.Reasons[i], Describe(fields, rows, row, zone))
			}
		}
		return nil
	}
}

// Describe gives a row as text, for a report of its failure.
func Describe(fields []column.Field, b *column.Batch, row int32, zone *calendar.Zone) string {
	const longest = 120
	cells := make([]string, len(fields))
	for i, f := range fields {
		text := b.Cols[i].Get(int(row)).Format(f.Type, zone)
		if b.Cols[i].Nulls[row] {
			text = "NULL"
		} else if len(text) > longest {
			text = strings.ToValidUTF8(text[:longest], "") + "…"
		}
		cells[i] = f.Name + "=" + text
	}
	return strings.Join(cells, " ")
}
