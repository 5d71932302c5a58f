package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
	"github.com/tideline-data/tideline/speed/internal/job"
)

var upkeepEvery = 15 * time.Second

const (
	// A day is compacted when it has this many new pieces, and they hold as many
	// bytes as the last compaction left, which bounds how often a state is rewritten.
	compactAfter = 100
	// sliceBytes is how much to compact at once. Merging takes about ten times as much memory.
	sliceBytes = 2 << 20
	// Grace is how long rows stay after they stop counting, for the queries that began before.
	Grace = 5 * calendar.Minute
)

// Garbage is rows that no longer count, or never came to, and when to delete them.
type Garbage struct {
	Table    string          `json:"table"`
	Segments []store.Segment `json:"segments"`
	After    int64           `json:"after"`
	// Scrubbed is set if an erasure may delete them at once.
	Scrubbed bool `json:"scrubbed,omitempty"`
}

// GarbageKey is the ledger key of a job's list of Garbage.
func GarbageKey(id string) string { return job.Folder(id) + "/litter" }

// upkeep compacts and removes speed rows, beside the sink's inserts. Its failures do not stop those.
type upkeep struct {
	*sink
	garbage []Garbage
	pruned  time.Time
}

func newUpkeep(s *sink, state *ledger.State) (*upkeep, error) {
	u := &upkeep{sink: s}
	stored, err := ledger.Get[[]Garbage](state, GarbageKey(s.spec.ID))
	if stored != nil {
		u.garbage = slices.Clone(*stored)
	}
	return u, err
}

func (s *sink) keepTidy(ctx context.Context, round func(context.Context) error) {
	retry.Forever(ctx, s.env.Logger.With("job", s.spec.ID), "tidy the speed layer's rows", func(ctx context.Context) error {
		if !s.awaitUpkeep(ctx) {
			return nil
		}
		return round(ctx)
	})
}

func (u *upkeep) round(ctx context.Context) error {
	view, err := catalog.Read(u.env.Ledger.State())
	if err != nil {
		return err
	}
	failures := []error{u.obey(ctx, view)}
	for _, t := range u.tables {
		for d, was := range u.snapshot(t) {
			if err := u.tidy(ctx, view, t, d, was); err != nil {
				failures = append(failures, fmt.Errorf("%s for %s: %w", t.Model(), d, err))
				break
			}
		}
	}
	visible, err := view.Progress(u.spec.ID)
	if err != nil {
		return err
	}
	return errors.Join(append(failures, u.discardHelpersTails(ctx, view.State), u.sweep(ctx), u.pruneRuns(ctx), u.trim(ctx, visible.Unread()))...)
}

// trim takes a position from the ledger, which has only what was committed.
func (s *sink) trim(ctx context.Context, before int64) error {
	if before == s.trimmed {
		return nil
	}
	if err := s.env.Log.Trim(ctx, s.spec.Output(s.lane), before); err != nil {
		return err
	}
	s.trimmed = before
	return nil
}

func (u *upkeep) snapshot(t *table) map[calendar.Day]day {
	u.mu.Lock()
	defer u.mu.Unlock()
	days := make(map[calendar.Day]day, len(t.days))
	for d, state := range t.days {
		days[d] = *state
	}
	return days
}

func (u *upkeep) snapshotOf(t *table, d calendar.Day) day {
	u.mu.Lock()
	defer u.mu.Unlock()
	return *t.days[d]
}

func (u *upkeep) tidy(ctx context.Context, view catalog.View, t *table, d calendar.Day, was day) error {
	if t.Retention > 0 && view.Live.Plan.Zone.Start(d+1)+t.Retention < u.env.Now().UnixMicro() {
		if was.Removed && was.inserts == 0 {
			return nil
		}
		return u.change(ctx, t, d, math.MaxInt64, func(r *day) { *r = day{SpeedDay: catalog.SpeedDay{Below: math.MaxInt64, Removed: true}} })
	}
	_, restated, err := view.SpeedDay(u.spec.ID, t.Layout.ID, d)
	if err != nil {
		return err
	}
	below, err := u.superseded(view, t, d, was)
	if restated != nil {
		below = max(below, restated.Cut.After)
	}
	switch {
	case err != nil || was.Removed:
		return err
	case below > was.RemovedBelow:
		return u.change(ctx, t, d, below, func(r *day) {
			if r.RemovedBelow = below; r.Below <= below {
				r.Compacted, r.Below, r.compactBytes = 0, below, 0
			}
		})
	case t.Layout.Merges && was.inserts >= compactAfter && was.bytes >= was.compactBytes:
		return u.compact(ctx, t, d)
	}
	return nil
}

// superseded returns the Seq below which batch's rows have stood in for a day's for long enough, or 0.
func (u *upkeep) superseded(view catalog.View, t *table, d calendar.Day, was day) (int64, error) {
	p, err := view.Publication(d)
	keep := view.Live.Plan.Batch.KeepSpeed
	if p == nil || keep == 0 || p.At+keep >= u.env.Now().UnixMicro() {
		return 0, err
	}
	switch part, published := p.Tables[t.Layout.ID]; {
	case !published:
	case part.Cut != nil && part.Cut.Job == u.spec.ID:
		return part.Cut.After, nil
	case was.RemovedBelow == 0 && view.Live.Feeds[t.Name] == u.spec.ID:
		served, err := view.Serve(t.Table, d)
		if err == nil && !served.Exact && (was.Closed > 0 || u.caughtUp(view, t, part)) { // batch's rows answer alone, and will
			return u.visibleBeforeCut(), nil
		}
		return 0, err
	}
	return 0, nil
}

func (u *upkeep) caughtUp(view catalog.View, t *table, part catalog.Published) bool {
	progress, err := view.Progress(u.spec.ID)
	return err == nil && progress.Holds(view.Live.Plan, t.Table, &part)
}

// visibleBeforeCut returns a Seq that no publication to come has its cut before.
func (u *upkeep) visibleBeforeCut() int64 {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.cut != nil && u.cut.Request > 0 {
		return u.cut.After
	}
	return u.progress.Offset
}

// change edits a day's record, and discards its rows with a Seq below some number, which no longer count.
func (u *upkeep) change(ctx context.Context, t *table, d calendar.Day, below int64, edit func(*day)) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	var old []store.Segment
	days := calendar.Days{From: d, To: d + 1}
	if run := t.days[d].Compacted; run != 0 {
		old = append(old, store.Segment{Run: run, Days: days, ToSeq: below})
	}
	for _, r := range u.progress.Runs {
		if r.From < below { // a helper may be inserting beyond To
			old = append(old, store.Segment{Run: r.Run, Days: days, ToSeq: min(below, cmp.Or(r.To, below))})
		}
	}
	u.discard(t, old...)
	edit(t.days[d])
	return u.write(ctx, u.progressEntry(), u.dayEntry(t, d), ledger.Put(GarbageKey(u.spec.ID), u.garbage))
}

func (u *upkeep) discard(t *table, segments ...store.Segment) {
	u.garbage = append(u.garbage, Garbage{Table: t.Layout.ID, Segments: segments, After: u.env.Now().UnixMicro() + Grace})
}

// discardTail discards what an ended run inserted and never made visible.
func (u *upkeep) discardTail(r catalog.SinkRun) {
	for _, t := range u.tables {
		u.discard(t, store.Segment{Run: r.Run, Days: calendar.AllDays, FromSeq: r.To, ToSeq: math.MaxInt64})
	}
}

// sweep deletes the garbage whose time has come.
func (u *upkeep) sweep(ctx context.Context) error {
	now := u.env.Now().UnixMicro()
	isDue := func(g Garbage) bool { return g.After <= now }
	if err := u.failure(); err != nil || !slices.ContainsFunc(u.garbage, isDue) {
		return err // after a failed write the ledger may still name what is garbage here
	}
	for _, t := range u.tables {
		var due []store.Segment
		for _, g := range u.garbage {
			if g.Table == t.Layout.ID && isDue(g) {
				due = append(due, g.Segments...)
			}
		}
		if len(due) == 0 {
			continue
		}
		if err := u.env.Warehouse.Delete(ctx, t.Layout.ID, due); err != nil {
			return fmt.Errorf("delete old speed rows of %s: %w", t.Model(), err)
		}
	}
	u.garbage = slices.DeleteFunc(u.garbage, isDue)
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.write(ctx, ledger.Put(GarbageKey(u.spec.ID), u.garbage))
}

// pruneRuns forgets the ended runs of which no row is left, so that restarts do not pile up in the progress.
func (u *upkeep) pruneRuns(ctx context.Context) error {
	u.mu.Lock()
	ended := map[store.Run]bool{}
	for _, r := range u.progress.Runs[:len(u.progress.Runs)-1] {
		ended[r.Run] = true
	}
	u.mu.Unlock()
	helpers, err := Helpers(u.env.Ledger.State(), u.spec.ID)
	for _, h := range helpers {
		delete(ended, h.Runs[len(h.Runs)-1].Run)
	}
	if err != nil || len(ended) == 0 || u.env.Now().Sub(u.pruned).Microseconds() < Grace {
		return err
	}
	u.pruned = u.env.Now()
	contents, err := u.env.Warehouse.Contents(ctx)
	if err != nil {
		return err
	}
	for _, runs := range contents {
		maps.DeleteFunc(ended, func(run store.Run, _ bool) bool { return len(runs[run]) > 0 })
	}
	if len(ended) == 0 {
		return nil
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.progress.Runs = slices.DeleteFunc(u.progress.Runs, func(r catalog.SinkRun) bool { return ended[r.Run] })
	return u.write(ctx, u.progressEntry())
}
