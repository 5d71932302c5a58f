package publish

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tideline-data/tideline/batchlayer/internal/engine"
	"github.com/tideline-data/tideline/batchlayer/internal/inputs"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
)

var errRevised = diag.New(diag.Conflict, "rows were removed while batch was running").WithHint("run it again")

// Restate returns once every table has the revisions that have been announced. When the speed layer
// is prepared, it has the jobs mend their state and pause, computes at that cut the days that a
// removal reaches, and switches all of them in one write.
func (p *Publisher) Restate(ctx context.Context) error {
	for attempt := 1; ; attempt++ {
		if _, err := p.env.Ledger.Sync(ctx); err != nil {
			return err
		}
		var unsettled catalog.Revisions
		_, err := p.env.Ledger.Await(ctx, func(state *ledger.State) (ready bool, err error) {
			unsettled, ready, err = awaiting(state)
			if err == nil && !ready && len(unsettled) > 0 {
				err = p.speedFailure(state)
			}
			return ready || len(unsettled) == 0, err
		})
		if err != nil || len(unsettled) == 0 {
			return err
		}
		r := p.newRun(Order{Trigger: Removal})
		if err = p.inTurn(ctx, r.order, r.restate); err != nil && (attempt >= restarts || !mustRestart(err)) {
			return fmt.Errorf("compute the days that a removal reaches: %w", err)
		}
	}
}

// awaiting returns the unsettled revisions, and whether the speed layer is prepared for just those.
func awaiting(state *ledger.State) (unsettled catalog.Revisions, prepared bool, err error) {
	if unsettled, err = catalog.Unsettled(state); len(unsettled) == 0 {
		return nil, false, err
	}
	v, err := catalog.Read(state)
	return unsettled, err == nil && maps.Equal(v.Prepared, unsettled.Numbers()), err
}

// speedFailure says why jobs of the newest release keep failing, if any do.
func (p *Publisher) speedFailure(state *ledger.State) error {
	v, err := catalog.Read(state)
	if err != nil {
		return err
	}
	for _, job := range slices.Compact(slices.Sorted(maps.Values(v.Newest().Feeds))) {
		err = errors.Join(err, v.KeepsFailing(job, p.env.Now().UnixMicro()))
	}
	return err
}

// restatement is a run that settles some revisions.
type restatement struct {
	job
	revisions catalog.Revisions
	// release is the one that answers afterwards.
	release *catalog.Release
	// edited has the publications that it replaces, and records what else it writes.
	edited  map[calendar.Day]*catalog.Publication
	records []store.Record
}

func (r *run) restate(ctx context.Context, l *lease) (err error) {
	r.lease = l
	if r.view, err = r.View(ctx); err != nil {
		return err
	}
	revisions, prepared, err := awaiting(r.view.State)
	if !prepared {
		return err
	}
	s := &restatement{job: job{run: r}, revisions: revisions, release: r.view.Newest(), edited: map[calendar.Day]*catalog.Publication{}}
	if r.warehouse, err = r.env.Warehouse.Identity(ctx); err != nil {
		return err
	}
	r.report.Status = Running
	for _, step := range []func(context.Context) error{s.begin, s.pause, s.computeAll, s.overtake, s.settle} {
		if err := step(ctx); err != nil {
			return errors.Join(err, s.giveUp(ctx, err))
		}
	}
	r.metrics.observe(r.report)
	return nil
}

// giveUp records a run that has not settled. After a failure it lets the jobs go on, since the next attempt may fail too.
func (s *restatement) giveUp(ctx context.Context, failure error) error {
	if ctx.Err() != nil {
		s.report.Status = Interrupted
		return s.lease.commit(ctx, s.report.record())
	}
	s.report.Status, s.report.Error = Failed, failure.Error()
	_, err := s.request(ctx, s.lease, catalog.CutRequest{})
	return errors.Join(err, s.lease.commit(ctx, s.report.record()))
}

func (s *restatement) begin(ctx context.Context) error { return s.writeAs(ctx, s.id) }

// pause has every job show the events below the revisions' floors, mend its state, and stop at a cut.
func (s *restatement) pause(ctx context.Context) (err error) {
	floors := engine.Offsets{}
	for name, r := range s.revisions {
		for _, at := range r.Floor {
			floors[name] = append(floors[name], at.Offset)
		}
	}
	err = s.awaitAll(ctx, func(v catalog.View, t *plan.Table, job string) (bool, error) {
		progress, err := v.Progress(job)
		return !slices.ContainsFunc(t.Sources, func(name string) bool { return !progress.Reached(name, floors[name]) }), err
	})
	if err != nil {
		return err
	}
	s.cuts = cuts{jobs: map[*plan.Table]string{}, byJob: map[string]*catalog.Cut{}}
	if s.cuts.request, err = s.request(ctx, s.lease, catalog.CutRequest{Revisions: s.revisions}); err != nil {
		return err
	}
	return s.awaitAll(ctx, func(v catalog.View, t *plan.Table, job string) (bool, error) {
		answer, err := inputs.Answered(v, job)
		s.cuts.jobs[t], s.cuts.byJob[job] = job, answer
		return answer.Request == s.cuts.request.ID, err
	})
}

// awaitAll waits until something holds for each table that has a job. Unlike a publication, a removal cannot do without one.
func (s *restatement) awaitAll(ctx context.Context, holds func(v catalog.View, t *plan.Table, job string) (bool, error)) error {
	_, err := s.env.Ledger.Await(ctx, func(state *ledger.State) (bool, error) {
		v, err := s.unchanged(state)
		if err != nil {
			return false, err
		}
		for name, job := range s.release.Feeds {
			if ok, err := holds(v, s.release.Plan.Table(name), job); !ok || err != nil {
				return false, errors.Join(err, s.speedFailure(state))
			}
		}
		return true, nil
	})
	return err
}

// unchanged returns a view, unless the deployment is no longer the one that was prepared.
func (s *restatement) unchanged(state *ledger.State) (catalog.View, error) {
	v, err := catalog.Read(state)
	if err == nil && v.Deployment != s.view.Deployment {
		err = errRedeployed
	}
	return v, err
}

func (s *restatement) computeAll(ctx context.Context) (err error) {
	if s.view, err = s.unchanged(s.env.Ledger.State()); err != nil {
		return err
	}
	if s.inForce, err = s.view.InForce(); err != nil {
		return err
	}
	batches, err := s.plan()
	if err != nil {
		return err
	}
	if err := s.engine.Archive.Settle(ctx); err != nil {
		return err
	}
	for _, b := range batches {
		if s.holdings, err = inputs.ReadHoldings(ctx, s.engine.Archive, b.tables()); err != nil {
			return err
		}
		if err := s.checkRevisions(s.holdings, s.revisions); err != nil {
			return err
		}
		for rest := b.days; len(rest) > 0; rest = rest[len(s.days):] {
			s.days = firstJob(rest, s.holdings)
			if err := s.computeShare(ctx, b.shares[0]); err != nil {
				return fmt.Errorf("batch for %s: %w", describeSet(s.days), err)
			}
		}
	}
	return nil
}

// plan puts together the tables that have one job and the same days to compute.
func (s *restatement) plan() (batches []batch, err error) {
	for _, t := range s.release.Plan.Stored() {
		days, err := inputs.RevisedDays(s.view, t, s.revisions)
		if err != nil {
			return nil, err
		}
		if days = slices.DeleteFunc(days, func(day calendar.Day) bool { return s.expired(t, day) }); len(days) == 0 {
			continue
		}
		at := slices.IndexFunc(batches, func(b batch) bool {
			return slices.Equal(b.days, days) && s.cuts.jobs[b.shares[0].tables[0]] == s.cuts.jobs[t]
		})
		if at < 0 {
			at, batches = len(batches), append(batches, batch{days: days, shares: []share{{plan: s.release.Plan}}})
		}
		batches[at].shares[0].tables = append(batches[at].shares[0].tables, t)
	}
	return batches, nil
}

func (s *restatement) computeShare(ctx context.Context, tables share) error {
	s.drafts = map[calendar.Day]*catalog.Publication{}
	for _, day := range s.days {
		s.drafts[day] = &catalog.Publication{Tables: map[string]catalog.Published{}}
	}
	for _, t := range tables.tables {
		if err := s.env.Warehouse.Create(ctx, t.Layout); err != nil {
			return err
		}
	}
	if err := s.compute(ctx, tables, s.cuts.byJob[s.cuts.jobs[tables.tables[0]]]); err != nil {
		return err
	}
	for day, draft := range s.drafts {
		for id, part := range draft.Tables {
			if err := s.enter(day, id, part); err != nil {
				return err
			}
		}
	}
	s.report.Days = slices.Compact(slices.Sorted(slices.Values(append(s.report.Days, s.days...))))
	return nil
}

// enter makes a table's new rows those of both layers, as far as each has the day.
func (s *restatement) enter(day calendar.Day, layoutID string, part catalog.Published) error {
	if part.Cut != nil {
		s.records = append(s.records, ledger.Put(catalog.RestatementKey(part.Job, layoutID, day), catalog.Restatement{Run: part.Run, Cut: part.Cut}))
	}
	old, err := s.view.Publication(day)
	if old == nil {
		return err
	}
	if s.edited[day] == nil {
		s.edited[day] = &catalog.Publication{Day: day, Tables: maps.Clone(old.Tables), Snapshots: old.InForce()}
	}
	s.edited[day].Tables[layoutID] = part
	return nil
}

// pauseTimeout is for a replaced job that does not run, and so never pauses.
const pauseTimeout = 10 * time.Second

// overtake waits until the new jobs show all that the ones they replace do, so that the switch takes nothing else out of an answer.
func (s *restatement) overtake(ctx context.Context) error {
	began := time.Now()
	return s.awaitAll(ctx, func(v catalog.View, t *plan.Table, job string) (bool, error) {
		old := v.Live.Feeds[t.Name]
		if old == "" || old == job {
			return true, nil
		}
		answer, errAnswer := inputs.Answered(v, old)
		former, errFormer := v.Progress(old)
		next, errNext := v.Progress(job)
		if err := errors.Join(errAnswer, errFormer, errNext); err != nil {
			return false, err
		}
		paused, shown := answer.Request == s.cuts.request.ID || time.Since(began) > pauseTimeout, former.Offsets()
		return paused && !slices.ContainsFunc(t.Sources, func(name string) bool { return !next.Reached(name, shown[name]) }), nil
	})
}

// settle switches the days and the release, and lets the jobs go on.
func (s *restatement) settle(ctx context.Context) error {
	if err := s.checkUnchanged(ctx); err != nil {
		return err
	}
	if _, err := s.unchanged(s.env.Ledger.State()); err != nil {
		return err
	}
	for day, p := range s.edited {
		p.At = s.env.Now().UnixMicro()
		s.records = append(s.records, ledger.Put(catalog.PublicationKey(day), p))
	}
	for name, r := range s.revisions {
		s.records = append(s.records, ledger.Put(catalog.SettledKey(name), r.Number), ledger.Delete(catalog.RevisionKey(name, r.Number-1)))
	}
	s.report.Status, s.report.Seconds = Done, time.Since(s.began).Round(time.Millisecond).Seconds()
	return s.lease.commit(ctx, append(s.records, s.report.record(), ledger.Put(catalog.CutRequestKey, catalog.CutRequest{ID: s.cuts.request.ID}))...)
}

// checkRevisions fails if holdings are of a revision that is neither settled nor among some others.
func (r *run) checkRevisions(holdings engine.Holdings, others catalog.Revisions) error {
	for name, held := range holdings {
		settled, err := catalog.Settled(r.env.Ledger.State(), name)
		if err != nil {
			return err
		}
		if held.Revision.Number > max(settled, others.Of(name).Number) {
			return errRevised
		}
	}
	return nil
}
