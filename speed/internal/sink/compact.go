package sink

import (
	"context"
	"math"
	"slices"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// compact merges the visible states of a day into a run of their own. It merges those
// between each two boundaries apart, and gives them the last Seq before the later one.
func (u *upkeep) compact(ctx context.Context, t *table, d calendar.Day) error {
	run := store.NewRun()
	u.mu.Lock()
	was, latest := *t.days[d], u.cut
	progress := catalog.Progress{Offset: u.progress.Offset, Runs: slices.Clone(u.progress.Runs)}
	u.discard(t, store.Segment{Run: run, Days: calendar.Days{From: d, To: d + 1}, ToSeq: math.MaxInt64}) // until it is complete
	err := u.write(ctx, ledger.Put(GarbageKey(u.spec.ID), u.garbage))
	u.mu.Unlock()
	if err != nil {
		return err
	}
	boundaries, err := u.boundaries(ctx, t, d, latest)
	if err != nil {
		return err
	}
	boundaries = append(boundaries, was.Closed, progress.Offset)
	slices.Sort(boundaries)
	from, total, stretches := int64(0), 0, 0
	for _, to := range boundaries {
		to = min(to, progress.Offset)
		if segments := progress.Segments(d, was.SpeedDay, from, to); len(segments) > 0 {
			copier := rewrite{
				warehouse: u.env.Warehouse, layout: t.Layout, from: segments, to: run, day: d, seq: to - 1,
				sliceBytes: sliceBytes, dayBytes: was.bytes + was.compactBytes,
			}
			bytes, err := copier.all(ctx)
			if err != nil {
				return err
			}
			total, stretches = total+bytes, stretches+min(bytes, 1)
		}
		from = to
	}
	u.garbage = u.garbage[:len(u.garbage)-1]
	return u.change(ctx, t, d, progress.Offset, func(r *day) {
		r.Compacted, r.Below, r.compactBytes, r.amount = run, progress.Offset, total, amount{r.inserts - was.inserts, r.bytes - was.bytes}
		r.Plain = r.Plain || t.Layout.Retracts && stretches <= 1 && r.retractions == was.retractions
	})
}

// boundaries lists the points at which a query or a reconciliation may divide a day's rows: the
// cuts that the catalog names, and the job's latest, which a publication may yet name.
func (u *upkeep) boundaries(ctx context.Context, t *table, d calendar.Day, latest *catalog.Cut) (points []int64, err error) {
	state, err := u.env.Ledger.Sync(ctx)
	if err != nil {
		return nil, err
	}
	first, err := ledger.Get[catalog.Cut](state, catalog.FirstCutKey(u.spec.ID, d))
	if err != nil {
		return nil, err
	}
	cuts := []*catalog.Cut{latest, first}
	if _, restated, err := (catalog.View{State: state}).SpeedDay(u.spec.ID, t.Layout.ID, d); err != nil {
		return nil, err
	} else if restated != nil {
		cuts = append(cuts, restated.Cut)
	}
	p, err := catalog.View{State: state}.Publication(d)
	if p != nil {
		for part := new(p.Tables[t.Layout.ID]); part != nil; part = part.Previous {
			cuts = append(cuts, part.Cut)
		}
	}
	for _, cut := range cuts {
		if cut != nil && cut.Job == u.spec.ID {
			points = append(points, cut.Before, cut.After)
		}
	}
	return points, err
}
