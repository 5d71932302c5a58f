package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/speed/internal/job"
)

// awaitUpkeep returns when the next round is due, or an erasure asks for one. It returns false if ctx is done first.
func (s *sink) awaitUpkeep(ctx context.Context) bool {
	due, stop := context.WithTimeout(ctx, upkeepEvery)
	defer stop()
	scrubbed := s.scrubbed()
	_, _ = s.env.Ledger.Await(due, func(state *ledger.State) (bool, error) { // which fails only when due is done
		return s.lane == 0 && catalog.ScrubRows.Number(state) > scrubbed, nil
	})
	return ctx.Err() == nil
}

func (s *sink) scrubbed() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.progress.Scrubbed
}

// obey scrubs, if an erasure has asked for that. It keeps a failure among the job's troubles, where the erasure finds it.
func (u *upkeep) obey(ctx context.Context, view catalog.View) (failure error) {
	if number := catalog.ScrubRows.Number(view.State); number > u.scrubbed() {
		failure = u.scrub(ctx, view, number)
	}
	return errors.Join(failure, catalog.NoteTrouble(ctx, u.env.Ledger, u.spec.ID, job.Sink+" scrub", failure, u.env.Now()))
}

// scrub makes garbage of all rows that do not count, or that cancel, and marks the garbage for an erasure to delete.
func (u *upkeep) scrub(ctx context.Context, view catalog.View, number int64) error {
	for _, t := range u.tables {
		for d, was := range u.snapshot(t) {
			if was.Removed {
				was.inserts++ // a sink before this one may have had some
			}
			err := u.tidy(ctx, view, t, d, was)
			if now := u.snapshotOf(t, d); err == nil && t.Layout.Retracts && !now.Plain && !now.Removed {
				err = u.compact(ctx, t, d)
			}
			if err != nil {
				return fmt.Errorf("%s for %s: %w", t.Model(), d, err)
			}
		}
	}
	if err := u.discardHelpersTails(ctx, view.State); err != nil {
		return err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	helpers, err := Helpers(u.env.Ledger.State(), u.spec.ID) // which has every run that the progress has adopted
	if err != nil {
		return err
	}
	for _, r := range u.progress.Runs[:len(u.progress.Runs)-1] {
		helping := slices.ContainsFunc(helpers, func(h *catalog.Progress) bool {
			return slices.ContainsFunc(h.Runs, func(own catalog.SinkRun) bool { return own.Run == r.Run })
		})
		if !helping && !hasTail(u.garbage, r.Run) {
			u.discardTail(r)
		}
	}
	for i := range u.garbage {
		u.garbage[i].Scrubbed = true
	}
	for name, failures := range u.progress.Failures {
		u.progress.Failures[name] = catalog.Failures{Rows: failures.Rows, Examples: []catalog.Failure{}}
	}
	u.progress.Scrubbed = number
	return u.write(ctx, u.progressEntry(), ledger.Put(GarbageKey(u.spec.ID), u.garbage))
}
