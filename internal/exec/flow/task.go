package flow

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/operator"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/exec/state"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/sql/usercode"
)

const defaultIDBytes = 16 << 20

// Chooser gives the snapshot for the events of a day.
type Chooser = func(ctx context.Context, d *plan.Dimension, day calendar.Day) (source.Snapshot, error)

// Env is what a runner gives a task. Batches passed to it are on loan.
type Env struct {
	Dimensions source.Dimensions
	// Snapshot gives the snapshots in force. Switches is set if they can change, which Switch then announces.
	Snapshot Chooser
	Switches bool
	// State is where the task starts from: empty, or as Checkpoint left it.
	State *state.Store
	// Days bounds the rows and failures that are passed on.
	Days    calendar.Days
	Shuffle func(exchange int, b *column.Batch) error
	// Write takes stored rows: a detail table's, or partial states.
	Write func(t *plan.Table, day calendar.Day, b *column.Batch) error
	// Publish takes the rows for a table's topic, which start with its Columns.
	Publish func(t *plan.Table, b *column.Batch) error
	// Publishes reports whether it takes them yet. If not, those of a table with a PublishKey wait for Release.
	Publishes func(t *plan.Table) bool
	// Fail is told of each row on which an expression fails, with a count of 1, and
	// again with -1 if that row is taken back.
	Fail func(t *plan.Table, day calendar.Day, count int64, reason, row string)
	// Retracts, if set, is told of each day for which Write may get rows that cancel earlier ones, which a mend might not outdate.
	Retracts func(t *plan.Table, day calendar.Day)
	// Session, if set, is told of each session whenever it changes.
	Session func(t *plan.Table, start, end int64)
	// MaxBytes, if not 0, is the size at which partial states are written early.
	MaxBytes int
	// IDBytes, if not 0, is the memory for each source's recent ids.
	IDBytes int
}

// Task is a running flow, for one goroutine. After an error it must be dropped.
//
// Rows that are pushed run through the steps without state at once. They wait before
// each step that has state, until Work is called.
type Task struct {
	graph     *Graph
	env       Env
	sources   []operator.Sink
	exchanges []operator.Sink
	dedupes   []*operator.Dedupe
	queues    []*queue            // each after those that can feed it
	switches  map[string][]*queue // by dimension
	gates     map[string]*queue   // by table
	rates     map[*plan.Node]*operator.MatchRate
	writers   []*writer
	mending   mending
	outlets   map[*plan.Node]outlet
	used      map[string]bool // the names of its state tables
	saved     bool            // whether the state holds queued rows
}

// NewTask builds the operators. ctx bounds the task's lookups.
func (g *Graph) NewTask(ctx context.Context, env Env) (*Task, error) {
	if err := usercode.Check(g.project); err != nil {
		return nil, err
	}
	env.IDBytes = cmp.Or(env.IDBytes, defaultIDBytes)
	t := &Task{
		graph: g, env: env, exchanges: make([]operator.Sink, len(g.Exchanges)), switches: map[string][]*queue{},
		gates: map[string]*queue{}, rates: map[*plan.Node]*operator.MatchRate{}, outlets: map[*plan.Node]outlet{}, used: map[string]bool{queuedTable: true},
	}
	b := builder{Task: t, outputs: map[string]*operator.Fork{}}
	for _, r := range g.Sources {
		t.sources = append(t.sources, b.source(r))
	}
	for _, table := range g.tables {
		if err := b.table(ctx, table); err != nil {
			return nil, fmt.Errorf("prepare %s: %w", table.Model(), err)
		}
	}
	t.saved = env.State != nil && slices.Contains(env.State.Names(), queuedTable)
	for i := 0; t.saved && i < len(t.queues); i++ {
		if err := t.queues[i].restore(env.State.Table(queuedTable)); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// Uses reports whether a state table is one of the task's.
func (t *Task) Uses(table string) bool { return t.used[table] }

// PushSource takes one partition's events of Graph.Sources[i] in log order. It removes duplicates.
func (t *Task) PushSource(i int, b *column.Batch) error { return t.push(t.sources[i], b) }

// PushExchange takes rows that tasks shuffled, each sender's in order. Env.Shuffle may call it.
func (t *Task) PushExchange(i int, b *column.Batch) error { return t.exchanges[i].Push(b) }

// Switch announces that Env.Snapshot has begun to give another snapshot for a day, in place
// of former or, if that is nil, of the pinned one. No rows may be waiting but earlier switches.
func (t *Task) Switch(dimension string, day calendar.Day, former *source.Snapshot) error {
	for _, q := range t.switches[dimension] {
		if err := q.Push(operator.Switch(day, former)); err != nil {
			return err
		}
	}
	return nil
}

// Release announces that Env.Publishes has become true for a table.
func (t *Task) Release(table string) error {
	if q := t.gates[table]; q != nil {
		return q.Push(operator.Release())
	}
	return nil
}

// Crowded reports whether so many rows wait that Work should be called before any more are pushed.
func (t *Task) Crowded() bool { return slices.ContainsFunc(t.queues, (*queue).crowded) }

// Idle reports whether no rows wait.
func (t *Task) Idle() bool { return t.nextQueue() == nil }

// Work runs the steps that have state on the rows that wait for them. It stops early,
// and reports that there is more to do, when full, if set, returns true.
func (t *Task) Work(full func() bool) (more bool, err error) {
	for q := t.nextQueue(); q != nil; q = t.nextQueue() {
		if more && full != nil && full() {
			return true, nil
		}
		if err := t.relieve(q.work()); err != nil {
			return false, err
		}
		more = true
	}
	return false, nil
}

// nextQueue prefers the last that is crowded, which bounds memory. Otherwise it takes the
// first that has rows, so that later steps get all of their input together.
func (t *Task) nextQueue() (first *queue) {
	for _, q := range slices.Backward(t.queues) {
		if q.crowded() {
			return q
		}
		if q.rows > 0 {
			first = q
		}
	}
	return first
}

// outlet is where a step's rows go, and its failures.
type outlet struct {
	next   operator.Sink
	report operator.Reporter
}

// Outlet is for a runner that computes a keyed step itself, having all its input.
// It returns a function that takes the step's rows, and its Reporter.
func (t *Task) Outlet(n *plan.Node) (func(*column.Batch) error, operator.Reporter) {
	out := t.outlets[n]
	return func(b *column.Batch) error { return t.push(out.next, b) }, out.report
}

func (t *Task) push(to operator.Sink, b *column.Batch) error {
	if b.Len() == 0 {
		return nil
	}
	return t.relieve(to.Push(b))
}

// relieve writes the partial states if they have grown too large.
func (t *Task) relieve(err error) error {
	if err != nil || t.env.MaxBytes == 0 || t.GroupBytes() <= t.env.MaxBytes {
		return err
	}
	return t.Flush()
}

// GroupBytes is the memory that the partial states take.
func (t *Task) GroupBytes() (bytes int) {
	for _, w := range t.writers {
		bytes += w.bytes
	}
	return bytes
}

// Flush writes the partial states.
func (t *Task) Flush() error {
	for _, w := range t.writers {
		if err := w.flush(); err != nil {
			return err
		}
	}
	return nil
}

// FlushTable writes the partial states of one table.
func (t *Task) FlushTable(table *plan.Table) error {
	for _, w := range t.writers {
		if w.table == table {
			return w.flush()
		}
	}
	return nil
}

// Checkpoint flushes, and brings Env.State up to date, with the rows that wait.
func (t *Task) Checkpoint() error {
	for _, d := range t.dedupes {
		if err := d.Save(); err != nil {
			return err
		}
	}
	for _, rate := range t.rates {
		if err := rate.Save(); err != nil {
			return err
		}
	}
	if t.saved {
		if err := t.env.State.Drop(queuedTable); err != nil {
			return err
		}
	}
	t.saved = !t.Idle()
	for i := 0; t.saved && i < len(t.queues); i++ {
		if err := t.queues[i].save(t.env.State.Table(queuedTable)); err != nil {
			return err
		}
	}
	return t.Flush()
}

// TakeCounts returns the rows that reached each written table since the last call, less those taken back.
func (t *Task) TakeCounts() map[string]int64 {
	counts := map[string]int64{}
	for _, w := range t.writers {
		if w.count != 0 {
			counts[w.table.Name], w.count = w.count, 0
		}
	}
	return counts
}
