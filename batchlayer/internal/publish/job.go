package publish

import (
	"context"
	"maps"
	"slices"

	"github.com/tideline-data/tideline/batchlayer/internal/engine"
	"github.com/tideline-data/tideline/batchlayer/internal/inputs"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// job is days that are computed at one cut, and published in one write.
type job struct {
	*run
	batch
	// replaced has the days' publications so far, if any, and drafts their next ones.
	replaced, drafts map[calendar.Day]*catalog.Publication
	cuts             cuts
	holdings         engine.Holdings
	inForce          catalog.InForce
}

func (r *run) publish(ctx context.Context, b batch) error {
	j := &job{run: r, batch: b, replaced: map[calendar.Day]*catalog.Publication{}, drafts: map[calendar.Day]*catalog.Publication{}}
	if err := j.fixInputs(ctx); err != nil {
		return err
	}
	for _, s := range b.shares {
		// The tables of one speed job share its cut, and all others the end of the lake.
		byCut := map[string][]*plan.Table{}
		for _, t := range s.tables {
			name := j.cuts.jobs[t]
			if j.cuts.byJob[name] == nil {
				name = ""
			}
			byCut[name] = append(byCut[name], t)
		}
		for _, name := range slices.Sorted(maps.Keys(byCut)) {
			if err := j.compute(ctx, share{plan: s.plan, tables: byCut[name]}, j.cuts.byJob[name]); err != nil {
				return err
			}
		}
	}
	return j.commit(ctx)
}

// fixInputs settles the snapshots and the events that the job computes from.
func (j *job) fixInputs(ctx context.Context) (err error) {
	requested := catalog.InForce{}
	for _, day := range j.days {
		if j.replaced[day], err = j.view.Publication(day); err != nil {
			return err
		}
		draft := &catalog.Publication{Day: day, Tables: map[string]catalog.Published{}}
		if draft.Snapshots, err = j.snapshotsFor(ctx, j.batch, day, j.replaced[day]); err != nil {
			return err
		}
		if j.drafts[day] = draft; j.partial && j.replaced[day] != nil {
			maps.Copy(draft.Tables, j.replaced[day].Tables)
		}
		for dimension, s := range draft.Snapshots {
			requested.Set(dimension, day, s)
		}
	}
	if j.cuts, err = j.cut(ctx, j.batch, requested); err != nil {
		return err
	}
	if err := j.engine.Archive.Settle(ctx); err != nil {
		return err
	}
	if j.holdings, err = inputs.ReadHoldings(ctx, j.engine.Archive, j.tables()); err != nil {
		return err
	}
	if j.order.Trigger != Change { // a removal waits for that run, and then restates its days too
		if err := j.checkRevisions(j.holdings, nil); err != nil {
			return err
		}
	}
	v, err := j.View(ctx)
	if err == nil {
		j.inForce, err = v.InForce()
	}
	return err
}

// snapshotsFor chooses a day's snapshots. The tables of a day all use the same, so a
// batch that keeps some of them keeps their snapshots too.
func (p *Publisher) snapshotsFor(ctx context.Context, b batch, day calendar.Day, replaced *catalog.Publication) (map[string]source.Snapshot, error) {
	snapshots := map[string]source.Snapshot{}
	if b.partial && replaced != nil {
		maps.Copy(snapshots, replaced.InForce())
	}
	for _, s := range b.shares {
		for _, name := range s.dimensions() {
			if _, kept := snapshots[name]; kept {
				continue
			}
			newest, err := p.engine.Dimensions.ForBatch(ctx, s.plan.Dimension(name), day)
			if err != nil {
				return nil, err
			}
			snapshots[name] = newest
		}
	}
	return snapshots, nil
}

// compute stores a share's rows as of a cut, if there is one, and enters them in the drafts.
func (j *job) compute(ctx context.Context, s share, cut *catalog.Cut) (err error) {
	holdings := j.holdings
	if cut != nil {
		if holdings, err = holdings.Below(cut.Sources); err != nil {
			return err
		}
	}
	choices := inputs.NewChoices(j.inForce, j.engine.Dimensions.ForSpeed)
	out, counts, err := j.store(ctx, engine.Job{Plan: s.plan, Tables: inputs.Names(s.tables), Days: j.days}, holdings, choices.Choose)
	if err != nil {
		return err
	}
	for _, t := range s.tables {
		archived := holdings.Offsets(t.Sources)
		for _, day := range j.days {
			span := out.Span(s.plan.Zone, t, day)
			j.drafts[day].Tables[t.Layout.ID] = catalog.Published{
				Run: j.id, Warehouse: j.warehouse, Rows: counts[t.Name][day], Failures: out.Failures[t.Name][day],
				From: span.From, To: span.To, Archived: archived,
				Cut: cut, Job: j.cuts.jobs[t], Request: j.cuts.request.ID, Previous: j.previous(t, day, cut),
			}
			j.report.model(t.Model()).Rows += counts[t.Name][day]
		}
	}
	j.report.add(s.plan, out, choices.Chosen())
	return nil
}

// previous returns the share that a new one replaces, if corrections lead from one to the other.
func (j *job) previous(t *plan.Table, day calendar.Day, cut *catalog.Cut) *catalog.Published {
	if j.replaced[day] == nil || cut == nil {
		return nil
	}
	old := j.replaced[day].Tables[t.Layout.ID]
	if old.Cut == nil || old.Cut.Job != cut.Job || old.Warehouse != j.warehouse || old.Expired {
		return nil
	}
	return &catalog.Published{Run: old.Run, Warehouse: old.Warehouse, Rows: old.Rows, Cut: old.Cut}
}

func (j *job) commit(ctx context.Context) error {
	if err := j.checkUnchanged(ctx); err != nil {
		return err
	}
	// The publications take over the request's snapshots, so it ends with no further cut.
	records := []store.Record{ledger.Put(catalog.CutRequestKey, catalog.CutRequest{ID: j.cuts.request.ID})}
	for _, day := range j.days {
		j.drafts[day].At = j.env.Now().UnixMicro()
		records = append(records, ledger.Put(catalog.PublicationKey(day), j.drafts[day]))
	}
	if err := j.lease.commit(ctx, records...); err != nil {
		return err
	}
	j.report.Days = slices.Sorted(slices.Values(append(j.report.Days, j.days...)))
	return nil
}

// checkUnchanged keeps a run from publishing rows that the warehouse has lost,
// or a day without the tables that are live by now.
func (r *run) checkUnchanged(ctx context.Context) error {
	identity, err := r.env.Warehouse.Identity(ctx)
	if err != nil {
		return err
	}
	if identity != r.warehouse {
		return diag.New(diag.Unavailable, "the warehouse lost its contents while batch was running").WithHint("run tideline rebuild")
	}
	now, err := r.View(ctx)
	if err != nil {
		return err
	}
	planned := layoutsOf(r.view)
	for _, t := range now.Live.Plan.Stored() {
		if planned[t.Layout.ID] == nil {
			return errRedeployed
		}
	}
	return nil
}
