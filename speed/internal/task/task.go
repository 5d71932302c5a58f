// Package task runs a job's flow over one partition number.
//
// A task holds a Writer whose name no other task has, so opening it fences any
// earlier owner, and all that the task has done is what that Writer committed.
// After any error the task is thrown away and started again from its last commit.
package task

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/flow"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/exec/state"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/platform"
	"github.com/tideline-data/tideline/internal/storage/store"
	"github.com/tideline-data/tideline/speed/internal/job"
)

const (
	// A task commits at the end of each round, and in the middle of one once it has
	// commitBytes to write or has worked for longestWork.
	commitBytes = 16 << 20
	longestWork = 2 * time.Second
	trimEvery   = 30 * time.Second
)

// Env is what a task runs on.
type Env struct {
	platform.Env
	Feed       source.Feed
	Dimensions source.Dimensions
	Restores   Restores
}

type task struct {
	env     Env
	spec    job.Spec
	index   int
	healthy func()
	graph   *flow.Graph
	flow    *flow.Task
	writer  store.Writer
	state   *state.Store

	saved      checkpoint
	inForce    catalog.InForce
	succeeding atomic.Bool // saved.Succeeding, for the goroutines that read
	inputs     inputs
	directed   int64     // the ledger's version that task 0 has found nothing new in
	lastEpoch  time.Time // when it last stopped reading
	trimmed    time.Time
	answers    answers

	// What waits for the next commit.
	shuffle             shuffle
	output              output
	publisher           publisher
	taken               map[string]int64
	failures            map[string]catalog.Failures
	outdated, retracted tableDays
}

// tableDays lists some days for each table, by its name.
type tableDays map[string][]calendar.Day

func (d tableDays) add(table *plan.Table, day calendar.Day) {
	if !slices.Contains(d[table.Name], day) {
		d[table.Name] = append(d[table.Name], day)
	}
}

// Run works until ctx is done or something fails. It calls healthy after each commit, and once it has run for a while.
func Run(ctx context.Context, env Env, spec job.Spec, index int, healthy func()) (err error) {
	t := &task{
		env: env, spec: spec, index: index, healthy: healthy, graph: spec.Graph(), output: newOutput(spec, index, env.Log.MaxRecordBytes()),
		shuffle: newShuffle(spec, env.Log.MaxRecordBytes()), taken: map[string]int64{}, failures: map[string]catalog.Failures{}, trimmed: time.Now(), directed: -1,
		outdated: tableDays{}, retracted: tableDays{},
	}
	began := time.Now()
	if t.writer, err = env.Log.Writer(ctx, job.Name(spec.ID, "task."+strconv.Itoa(index))); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.writer.Close()) }()
	if t.state, err = state.Open(state.Options{Dir: env.TaskDir(spec.ID, index)}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.state.Close()) }()
	_, restored, err := restore(ctx, env.Log, spec.State(index), t.state, t.state.Offset())
	if err != nil {
		return err
	}
	if err := t.loadCheckpoint(); err != nil {
		return err
	}
	if err := t.prepare(ctx); err != nil {
		return err
	}
	t.noteRestored(began, restored)
	return t.runRounds(ctx)
}

func (t *task) prepare(ctx context.Context) (err error) {
	t.succeeding.Store(t.saved.Succeeding)
	if err := errors.Join(t.loadInForce(), t.openTopics(ctx)); err != nil {
		return err
	}
	t.flow, err = t.graph.NewTask(ctx, flow.Env{
		Dimensions: t.env.Dimensions, Snapshot: t.snapshot, Switches: true, State: t.state, Days: calendar.AllDays, MaxBytes: 4 * commitBytes,
		Shuffle: t.send, Publish: t.publish, Publishes: t.publishes, Retracts: t.retracted.add,
		Write: func(table *plan.Table, day calendar.Day, b *column.Batch) error {
			t.setAside(table, b, t.output.addRows(table.Name, day, b))
			return nil
		},
		Fail: func(table *plan.Table, _ calendar.Day, count int64, reason, row string) {
			t.fail(table, count, reason, row)
		},
	})
	if err != nil {
		return err
	}
	t.prepareMend()
	return t.dropUnusedState()
}

func (t *task) fail(table *plan.Table, count int64, reason, row string) {
	failures := catalog.Failures{Rows: count}
	if count > 0 {
		failures.Examples = []catalog.Failure{{Reason: reason, Row: row}}
	}
	t.failures[table.Name] = t.failures[table.Name].Add(failures)
}

// setAside counts rows that are too large for the log as failures of a table.
func (t *task) setAside(table *plan.Table, b *column.Batch, rows []int32) {
	fields := make([]column.Field, len(b.Cols))
	for i := 0; len(rows) > 0 && i < len(fields); i++ {
		fields[i] = column.Field{Name: "#" + strconv.Itoa(i+1), Type: b.Cols[i].Type}
	}
	for _, row := range rows {
		t.fail(table, 1, fmt.Sprintf("the row is larger than the %d bytes that the log takes", t.env.Log.MaxRecordBytes()), flow.Describe(fields, b, row, t.spec.Plan.Zone))
	}
}

// full reports whether enough waits for a commit.
func (t *task) full() bool {
	return t.output.bytes()+t.shuffle.bytes()+t.state.PendingBytes()+t.publisher.bytes >= commitBytes
}

// drain runs the steps on all the rows that wait, with commits in between if that takes much.
func (t *task) drain(ctx context.Context) error {
	for {
		began := time.Now()
		more, err := t.flow.Work(func() bool { return t.full() || time.Since(began) > longestWork || ctx.Err() != nil })
		if err != nil || !more {
			return err
		}
		if err := t.commit(ctx, nil); err != nil {
			return err
		}
	}
}

// commit makes all that the task has done durable. A marker ends its part in the round.
func (t *task) commit(ctx context.Context, marker *job.Marker) error {
	if err := errors.Join(ctx.Err(), t.flow.Checkpoint(), t.report(marker), t.shuffle.mark(t.index, marker)); err != nil {
		return err
	}
	saved, err := json.Marshal(t.saved)
	if err != nil {
		return err
	}
	t.state.SetCheckpoint(saved)
	if err := t.write(ctx, slices.Concat(t.shuffle.take(), t.publisher.take(), t.output.take())); err != nil {
		return err
	}
	t.healthy()
	t.trim(ctx)
	return nil
}

// write commits records with the state's changes. With none, it lets the state store do its upkeep.
func (t *task) write(ctx context.Context, records []store.Record) error {
	changelog := t.spec.State(t.index)
	err := t.state.Changes(func(key, value []byte) {
		records = append(records, store.Record{Partition: changelog, Key: key, Value: value})
	})
	if err != nil {
		return err
	}
	if len(records) > 0 {
		if err := t.writer.Commit(ctx, records...); err != nil {
			return fmt.Errorf("commit: %w", err)
		}
	}
	return t.state.Committed(func() (int64, error) {
		_, end, err := t.env.Log.Bounds(ctx, changelog)
		return end, err
	})
}

// trim lets the log drop the shuffled rows that have been taken. A failure costs only room, until the next time.
func (t *task) trim(ctx context.Context) {
	if t.saved.Shuffle == 0 || time.Since(t.trimmed) < trimEvery {
		return
	}
	t.trimmed = time.Now()
	if err := t.env.Log.Trim(ctx, t.spec.Shuffle(t.index), t.saved.Shuffle); err != nil && ctx.Err() == nil {
		t.env.Logger.Warn("cannot trim a task's shuffled rows", "job", t.spec.ID, "task", t.index, "error", err)
	}
}

func (t *task) report(marker *job.Marker) error {
	rows := t.flow.TakeCounts()
	for name, n := range t.taken {
		rows[name] = n
	}
	err := t.output.report(job.Report{
		Task: t.index, Rows: rows, Failures: t.failures, Outdated: t.outdated, Retracted: t.retracted, Marker: marker, Applied: t.saved.Applied,
		Progress: catalog.TaskProgress{
			Sources: t.saved.Sources, StateBytes: t.state.Bytes(), Joins: t.flow.Matches(), Steps: t.flow.StateSizes(),
			Shuffle: t.saved.Shuffle, Heard: t.answers.heard, Purged: t.answers.purged,
		},
	})
	t.saved.Applied = nil
	clear(t.taken)
	clear(t.failures)
	clear(t.outdated)
	clear(t.retracted)
	return err
}
