package sink

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/platform"
	"github.com/tideline-data/tideline/internal/storage/store"
	"github.com/tideline-data/tideline/internal/storage/testenv"
	"github.com/tideline-data/tideline/models"
	"github.com/tideline-data/tideline/speed/internal/job"
)

var march1 = calendar.DayOfDate(2026, 3, 1)

// rig is a job with one table, a count, whose output the test writes.
type rig struct {
	t        *testing.T
	env      platform.Env
	spec     job.Spec
	table    *plan.Table
	now      time.Time
	requests int64
}

func newRig(t *testing.T) *rig { return newRigOf(t, "SELECT count(*) AS n FROM ods_a") }

func newRigOf(t *testing.T, sql string) *rig {
	project, err := models.LoadFS(fstest.MapFS{
		"tideline.yaml":    {Data: []byte("name: t\nbatch: {restate_within: 30d}\nsources:\n  ods_a: {time: at, columns: {at: timestamp}}\n")},
		"models/dws_n.sql": {Data: []byte(sql)},
	})
	require.NoError(t, err)
	r := &rig{t: t, env: testenv.New(t, project), table: project.Table("dws_n"), now: march1.Time()}
	r.env.Now = func() time.Time { return r.now }
	r.spec = job.Spec{ID: "j", Job: &catalog.Job{Plan: project, Tasks: 1}, Tables: project.Tables}
	require.NoError(t, r.env.Log.Create(t.Context(), r.spec.Topics()...))
	live := catalog.Release{Plan: project, Feeds: map[string]string{"dws_n": "j"}}
	require.NoError(t, r.env.Ledger.Write(t.Context(), ledger.Put(catalog.DeploymentKey, catalog.Deployment{Live: live})))
	return r
}

// emit writes an epoch with partial counts of 1.
func (r *rig) emit(pieces int) { r.commit(pieces, job.Report{Marker: &job.Marker{}}) }

// commit writes partial counts of 1, as one commit of a task.
func (r *rig) commit(pieces int, report job.Report) {
	out, one := job.Outbox{Partition: r.spec.Output(0), Limit: 1 << 20}, column.NewBatch(r.table.Layout.Types())
	one.AppendValues(column.Value{Int: 1})
	for range pieces {
		out.AddRows("dws_n", int64(march1), one)
	}
	body, err := json.Marshal(report)
	require.NoError(r.t, err)
	out.Add(job.Frame{Kind: job.Done, Body: body})
	require.NoError(r.t, r.env.Log.Append(r.t.Context(), out.Take()...))
}

// publish makes a cut, and publishes the day there with a count of its own.
func (r *rig) publish(s *sink, count int64) {
	ctx, run, rows := r.t.Context(), store.NewRun(), column.NewBatch(r.table.Layout.Types())
	r.requests++
	r.commit(0, job.Report{Marker: &job.Marker{}, Applied: &job.Directive{Request: r.requests}})
	require.NoError(r.t, s.step(ctx))
	rows.AppendValues(column.Value{Int: count})
	require.NoError(r.t, r.env.Warehouse.Insert(ctx, r.table.Layout, run, []store.Rows{{Day: march1, Batch: rows}}))
	cut, err := ledger.Get[catalog.Cut](r.view().State, catalog.CutKey("j"))
	require.NoError(r.t, err)
	published := catalog.Publication{Day: march1, At: r.now.UnixMicro(), Tables: map[string]catalog.Published{r.table.Layout.ID: {Run: run, Job: "j", Cut: cut}}}
	require.NoError(r.t, r.env.Ledger.Write(ctx, ledger.Put(catalog.PublicationKey(march1), published)))
}

func (r *rig) start(warehouse store.Warehouse) *sink {
	env := r.env
	env.Warehouse = warehouse
	s, err := open(r.t.Context(), env, r.spec, 0)
	require.NoError(r.t, err)
	return s
}

func (r *rig) view() catalog.View {
	state, err := r.env.Ledger.Sync(r.t.Context())
	require.NoError(r.t, err)
	view, err := catalog.Read(state)
	require.NoError(r.t, err)
	return view
}

func (r *rig) selection() catalog.Selection {
	selection, err := r.view().Select(r.table, catalog.Merged, calendar.AllDays)
	require.NoError(r.t, err)
	return selection
}

func (r *rig) tidy(s *sink) {
	r.view() // brings the ledger up to date
	require.NoError(r.t, s.upkeep.round(r.t.Context()))
}

func (r *rig) sum(segments []store.Segment) (total int64) {
	scan := store.Scan{Layout: r.table.Layout, Segments: segments, From: calendar.Earliest, To: calendar.Latest, States: []int{0}, Finish: true}
	require.NoError(r.t, r.env.Warehouse.Scan(r.t.Context(), scan, func(b *column.Batch) error {
		total += b.Cols[0].Ints[b.Sel[0]]
		return nil
	}))
	return total
}

func (r *rig) visible() int64 { return r.sum(r.selection().Segments) }

type lostReplies struct{ store.Warehouse }

func (w lostReplies) Insert(ctx context.Context, l *plan.Layout, run store.Run, rows []store.Rows) error {
	return errors.Join(w.Warehouse.Insert(ctx, l, run, rows), errors.New("the reply was lost"))
}

func TestRetriesAndZombiesCountOnce(t *testing.T) {
	r := newRig(t)
	r.emit(3)
	require.ErrorContains(t, r.start(lostReplies{r.env.Warehouse}).step(t.Context()), "lost")
	require.Zero(t, r.visible())

	zombie := r.start(r.env.Warehouse)
	require.NoError(t, zombie.step(t.Context()))
	require.EqualValues(t, 3, r.visible())

	r.emit(2)
	require.NoError(t, r.start(r.env.Warehouse).step(t.Context()))
	require.ErrorIs(t, zombie.step(t.Context()), store.ErrFenced)
	require.EqualValues(t, 5, r.visible())
}

func TestRowsCountOnlyWhenAllTasksHaveEndedTheirEpoch(t *testing.T) {
	r := newRig(t)
	r.spec.Tasks = 2
	s := r.start(r.env.Warehouse)
	r.commit(1, job.Report{Task: 0})
	r.commit(1, job.Report{Task: 0, Marker: &job.Marker{Sent: true}})
	r.commit(1, job.Report{Task: 1, Marker: &job.Marker{Task: 1}})
	r.commit(1, job.Report{Task: 1, Marker: &job.Marker{Task: 1, Round: 1}})
	require.NoError(t, s.step(t.Context()))
	require.Zero(t, r.visible())

	r.commit(1, job.Report{Task: 0, Marker: &job.Marker{Round: 1}})
	r.commit(7, job.Report{Task: 1}) // of the next epoch
	require.NoError(t, r.start(r.env.Warehouse).step(t.Context()))
	require.EqualValues(t, 5, r.visible())
}

func TestCompactionKeepsCorrectionsApart(t *testing.T) {
	r := newRig(t)
	s := r.start(r.env.Warehouse)
	r.emit(compactAfter)
	r.publish(s, 1000)
	require.Equal(t, []catalog.Served{{Day: march1, Layer: catalog.Batch, Exact: true}}, r.selection().Days)
	r.emit(3)
	require.NoError(t, s.step(t.Context()))
	before := r.selection().Segments
	r.tidy(s)
	require.NotEqual(t, before, r.selection().Segments)
	r.emit(1)
	require.NoError(t, s.step(t.Context()))
	require.EqualValues(t, 1004, r.visible())
	require.EqualValues(t, 1003, r.sum(before), "a query that began earlier must still find its rows")

	r.now = r.now.Add(time.Hour)
	r.tidy(s)
	require.EqualValues(t, 1000, r.sum(before))
	speed := func() catalog.Selection {
		selection, err := r.view().Select(r.table, catalog.Speed, calendar.AllDays)
		require.NoError(t, err)
		return selection
	}
	require.EqualValues(t, compactAfter+4, r.sum(speed().Segments))

	for _, days := range []int{8, 1} { // past keep_speed, and then past the grace
		r.now = r.now.AddDate(0, 0, days)
		r.tidy(s)
	}
	require.Equal(t, []catalog.Served{{Day: march1, Layer: catalog.Speed, Missing: true}}, speed().Days)
	require.EqualValues(t, 1004, r.visible(), "corrections outlive keep_speed")
}

func TestAClosedBookKeepsItsCorrectionsAndTakesNoMore(t *testing.T) {
	r := newRig(t)
	s := r.start(r.env.Warehouse)
	r.publish(s, 10)
	r.emit(1)
	require.NoError(t, s.step(t.Context()))
	r.now = r.now.AddDate(0, 0, 40)
	r.emit(compactAfter)
	require.NoError(t, s.step(t.Context()))
	r.tidy(s)
	r.tidy(s)
	require.EqualValues(t, 11, r.visible())
	require.True(t, r.selection().Days[0].Ignored)

	r.publish(s, 111)
	require.Equal(t, []catalog.Served{{Day: march1, Layer: catalog.Batch, Exact: true}}, r.selection().Days)
	require.EqualValues(t, 111, r.visible())
}

func TestRestartsDoNotPileUpInTheProgress(t *testing.T) {
	r := newRig(t)
	var s *sink
	for range 3 {
		s = r.start(r.env.Warehouse)
		r.emit(1)
		require.NoError(t, s.step(t.Context()))
	}
	r.emit(compactAfter)
	require.NoError(t, s.step(t.Context()))
	for range 2 {
		r.tidy(s)
		r.now = r.now.Add(time.Hour)
	}
	progress, err := r.view().Progress("j")
	require.NoError(t, err)
	require.Len(t, progress.Runs, 1)
	require.EqualValues(t, compactAfter+3, r.visible())
}

func TestAFencedSinkDeletesNothing(t *testing.T) {
	r := newRig(t)
	s := r.start(r.env.Warehouse)
	r.emit(3)
	r.publish(s, 3)
	visible := r.view()
	speed, err := visible.Select(r.table, catalog.Speed, calendar.AllDays)
	require.NoError(t, err)
	r.start(r.env.Warehouse)
	for _, days := range []int{8, 1} { // past keep_speed, and then past the grace
		r.now = r.now.AddDate(0, 0, days)
		_ = s.upkeep.round(t.Context()) // the first fails at its write
	}
	require.ErrorIs(t, s.upkeep.sweep(t.Context()), store.ErrFenced)
	require.EqualValues(t, 3, r.sum(speed.Segments))
}

type failingDeletes struct{ store.Warehouse }

func (failingDeletes) Delete(context.Context, string, []store.Segment) error {
	return errors.New("no deletes")
}

func TestFailedUpkeepStopsNoInsertAndIsTriedAgain(t *testing.T) {
	r := newRig(t)
	s := r.start(failingDeletes{r.env.Warehouse})
	r.emit(compactAfter)
	require.NoError(t, s.step(t.Context()))
	r.tidy(s)
	r.now = r.now.Add(time.Hour)
	for range 2 {
		require.ErrorContains(t, s.upkeep.round(t.Context()), "no deletes")
	}
	r.emit(1)
	require.NoError(t, s.step(t.Context()))
	require.EqualValues(t, compactAfter+1, r.visible())
}

type failingTrims struct {
	store.Log
	tried chan<- struct{}
}

func (l failingTrims) Trim(ctx context.Context, _ store.Partition, _ int64) error {
	select {
	case l.tried <- struct{}{}:
	case <-ctx.Done():
	}
	return errors.New("no trims")
}

func TestAFailedTrimDoesNotEndTheSink(t *testing.T) {
	defer func(every time.Duration) { upkeepEvery = every }(upkeepEvery)
	upkeepEvery = 10 * time.Millisecond
	r, tried, ended := newRig(t), make(chan struct{}), make(chan error)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	env := r.env
	env.Log = failingTrims{env.Log, tried}
	r.emit(1)
	go func() { ended <- Run(ctx, env, r.spec, 0, func() {}) }()
	for range 2 {
		select {
		case <-tried:
		case err := <-ended:
			t.Fatalf("the sink has ended: %v", err)
		}
	}
	require.EqualValues(t, 1, r.visible())
	stop()
	<-ended
}
