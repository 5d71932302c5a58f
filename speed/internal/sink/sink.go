// Package sink moves a job's committed output into the warehouse.
//
// The log fences neither ClickHouse nor any other warehouse, so the sink does not
// rely on an insert happening once. Each start of the sink inserts under a run of
// its own, and then commits, through a fenced Writer, how far that run counts.
// At the first error it stops. What it, or a zombie, inserted beyond its
// last commit is never read, and the next start inserts it again under a new run.
//
// It inserts rows as they come, but makes them count only when their epoch has ended. So
// no query sees a row taken back without its successor, in any of the job's tables.
package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/base/slow"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/platform"
	"github.com/tideline-data/tideline/internal/storage/store"
	"github.com/tideline-data/tideline/speed/internal/job"
)

const (
	// Each insert is a part that ClickHouse must merge, so a round of them takes insertShare for
	// each table that it writes, up to insertEvery.
	insertShare = 100 * time.Millisecond
	insertEvery = 600 * time.Millisecond
	insertBytes = 8 << 20
	// During a long epoch the progress is written again this often, to show that the job is at work.
	heartbeat = 3 * time.Second
)

type sink struct {
	env     platform.Env
	spec    job.Spec
	lane    int // 0 unless it is a helper
	run     store.Run
	tables  map[string]*table // by name
	output  output
	upkeep  *upkeep
	written time.Time

	announced bool
	trimmed   int64 // for the goroutine that tidies

	mu       slow.Lock // guards what follows, and the tables' days
	writer   store.Writer
	progress catalog.Progress
	cut      *catalog.Cut // the latest
	switched map[calendar.Day]bool
	failed   error // after which progress may be ahead of the ledger, so nothing more is written
}

type table struct {
	*plan.Table
	days    map[calendar.Day]*day
	pending []store.Rows
}

type day struct {
	catalog.SpeedDay
	// amount is what has come since the last compaction, which left compactBytes.
	amount
	compactBytes int
	// retractions counts the reports of any, which tells whether one has come during a compaction.
	retractions int
}

type amount struct{ inserts, bytes int }

// Run works on a lane until ctx is done or something fails. It calls healthy after each step.
func Run(ctx context.Context, env platform.Env, spec job.Spec, lane int, healthy func()) (err error) {
	s, err := open(ctx, env, spec, lane)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.writer.Close()) }()
	var tidying sync.WaitGroup
	defer tidying.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	round := s.tidyLane
	if lane == 0 {
		round = s.upkeep.round
	}
	tidying.Go(func() { s.keepTidy(ctx, round) })
	for err == nil {
		if err = s.step(ctx); err == nil {
			healthy()
		}
	}
	return err
}

// open begins a run, and ends the one before.
func open(ctx context.Context, env platform.Env, spec job.Spec, lane int) (s *sink, err error) {
	s = &sink{env: env, spec: spec, lane: lane, run: store.NewRun(), tables: map[string]*table{}, switched: map[calendar.Day]bool{}}
	if s.writer, err = env.Log.Writer(ctx, job.SinkWriter(spec.ID, lane)); err != nil {
		return nil, err
	}
	if err := s.load(ctx); err != nil {
		return nil, errors.Join(err, s.writer.Close())
	}
	return s, nil
}

func (s *sink) load(ctx context.Context) error {
	state, err := s.env.Ledger.Sync(ctx)
	if err != nil {
		return err
	}
	if s.lane > 0 {
		return s.loadHelper(ctx, state)
	}
	if d, err := ledger.Get[catalog.Deployment](state, catalog.DeploymentKey); err != nil {
		return err
	} else if d != nil && d.Jobs[s.spec.ID] != nil && d.Jobs[s.spec.ID].Held() {
		<-ctx.Done() // which comes with the next change of Holds
		return ctx.Err()
	}
	stored, err := catalog.View{State: state}.Progress(s.spec.ID)
	if err != nil {
		return err
	}
	s.progress = catalog.Progress{
		Offset: stored.Offset, Position: stored.Unread(), Tasks: make([]catalog.TaskProgress, s.spec.Tasks),
		Changed: own(stored.Changed), Rows: own(stored.Rows), Failures: own(stored.Failures), Scrubbed: stored.Scrubbed,
	}
	copy(s.progress.Tasks, stored.Tasks)
	s.output = output{next: stored.Unread(), open: newEpoch(stored.Offset)}
	if s.cut, err = ledger.Get[catalog.Cut](state, catalog.CutKey(s.spec.ID)); err != nil {
		return err
	}
	if err := s.loadTables(ctx, state); err != nil {
		return err
	}
	if s.upkeep, err = newUpkeep(s, state); err != nil {
		return err
	}
	for i, r := range stored.Runs {
		if r.To = stored.End(i); r.From < r.To {
			s.progress.Runs = append(s.progress.Runs, r)
		}
		if i == len(stored.Runs)-1 {
			s.upkeep.discardTail(r)
		}
	}
	s.progress.Runs = append(s.progress.Runs, catalog.SinkRun{Run: s.run, From: stored.Offset})
	return nil
}

func own[V any](shared map[string]V) map[string]V {
	copied := map[string]V{}
	maps.Copy(copied, shared)
	return copied
}

func (s *sink) loadTables(ctx context.Context, state *ledger.State) error {
	for _, t := range s.spec.Tables {
		if t.Layout != nil {
			if err := s.loadTable(ctx, state, t); err != nil {
				return fmt.Errorf("open table %s: %w", t.Model(), err)
			}
		}
	}
	return nil
}

func (s *sink) loadTable(ctx context.Context, state *ledger.State, t *plan.Table) error {
	records, err := ledger.List[catalog.SpeedDay](state, catalog.SpeedDays(s.spec.ID, t.Layout.ID))
	if err != nil {
		return err
	}
	s.tables[t.Name] = &table{Table: t, days: map[calendar.Day]*day{}}
	for name, record := range records {
		d, err := calendar.ParseDay(name)
		if err != nil {
			return err
		}
		s.tables[t.Name].days[d] = &day{SpeedDay: *record}
	}
	return s.env.Warehouse.Create(ctx, t.Layout)
}

// step inserts the next stretch of output, and makes visible the epochs that end in it.
func (s *sink) step(ctx context.Context) error {
	bytes, err := s.read(ctx)
	if err != nil || bytes == 0 {
		return cmp.Or(err, s.failure())
	}
	if err := s.announce(ctx); err != nil {
		return err
	}
	began, pace := time.Now(), time.Duration(0)
	inserts, insertCtx := errgroup.WithContext(ctx)
	inserts.SetLimit(4)
	for _, t := range s.tables {
		if rows := t.pending; len(rows) > 0 {
			t.pending, pace = nil, min(pace+insertShare, insertEvery)
			inserts.Go(func() error { return s.env.Warehouse.Insert(insertCtx, t.Layout, s.run, rows) })
		}
	}
	if err := inserts.Wait(); err != nil {
		return fmt.Errorf("insert speed rows: %w", err)
	}
	if err := s.commit(ctx); err != nil {
		return err
	}
	if bytes < insertBytes {
		retry.Sleep(ctx, pace-time.Since(began))
	}
	return nil
}

// announce puts the run on record before its first insert, since an erasure deletes the rows of all others.
func (s *sink) announce(ctx context.Context) error {
	if s.announced {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.announced = true
	return s.write(ctx, s.progressEntry())
}

// commit makes the epochs that have ended count.
func (s *sink) commit(ctx context.Context) error {
	epochs := s.output.ended
	if s.output.ended = nil; len(epochs) == 0 && time.Since(s.written) < heartbeat {
		return nil
	}
	s.written = time.Now()
	if s.lane > 0 {
		return s.commitHelper(ctx, epochs)
	}
	helpers, err := s.awaitHelpers(ctx, epochs)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var entries []store.Record
	for _, e := range epochs {
		recorded, err := s.record(e)
		if err != nil {
			s.failed = err
			return err
		}
		entries = append(entries, recorded...)
	}
	s.adoptRuns(helpers)
	return s.write(ctx, slices.Concat(entries, []store.Record{s.progressEntry()})...)
}

// write commits ledger entries. The caller holds mu.
func (s *sink) write(ctx context.Context, entries ...store.Record) error {
	if s.failed != nil {
		return s.failed
	}
	if err := s.writer.Commit(ctx, entries...); err != nil {
		s.failed = fmt.Errorf("commit the sink's progress: %w", err)
	}
	return s.failed
}

// failure returns why a write to the ledger has failed, if one has.
func (s *sink) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failed
}

func (s *sink) progressEntry() store.Record {
	if s.lane > 0 {
		return ledger.Put(helperKey(s.spec.ID, s.lane), s.progress)
	}
	return ledger.Put(catalog.ProgressKey(s.spec.ID), s.progress)
}

func (s *sink) dayEntry(t *table, d calendar.Day) store.Record {
	return ledger.Put(catalog.SpeedDays(s.spec.ID, t.Layout.ID)+"/"+d.String(), t.days[d].SpeedDay)
}
