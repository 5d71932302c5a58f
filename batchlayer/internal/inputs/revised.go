package inputs

import (
	"maps"
	"slices"

	"github.com/tideline-data/tideline/batchlayer/internal/reach"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
)

// nearDays is the reach up to which a day is computed again without asking whether it has changed.
const nearDays = 3

// RevisedDays lists, in order, the days of a stored table of the newest release whose rows, in either
// layer, may stem from events that some revisions change. The table's job must have mended its state.
func RevisedDays(v catalog.View, t *plan.Table, revisions catalog.Revisions) ([]calendar.Day, error) {
	r := revised{View: v, table: t, job: v.Newest().Feeds[t.Name], needs: reach.Of(v.Newest().Plan, t), days: map[calendar.Day]bool{}}
	for _, name := range t.Sources {
		if revision := revisions[name]; revision != nil {
			mended := r.job != "" && v.Jobs[r.job].Revisions[name].Number < revision.Number
			if err := r.addPublished(revision, mended); err != nil {
				return nil, err
			}
			if mended {
				if err := r.addOutdated(revision); err != nil {
					return nil, err
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(r.days)), nil
}

type revised struct {
	catalog.View
	table *plan.Table
	job   string
	needs []*reach.Need
	days  map[calendar.Day]bool
}

// addOutdated adds the days that the job's difference has reached, and those of the events themselves.
func (r revised) addOutdated(revision *catalog.Revision) error {
	names, err := ledger.List[catalog.SpeedDay](r.State, catalog.SpeedDays(r.job, r.table.Layout.ID))
	if err != nil {
		return err
	}
	for name := range names {
		day, err := calendar.ParseDay(name)
		if err != nil {
			return err
		}
		record, restated, err := r.SpeedDay(r.job, r.table.Layout.ID, day)
		if err != nil {
			return err
		}
		outdated := record.Outdated > record.RemovedBelow && (restated == nil || record.Outdated > restated.Cut.After)
		divided, err := r.divided(day, record, restated)
		if err != nil {
			return err
		}
		if outdated || divided || slices.Contains(revision.Days, day) {
			r.days[day] = true
		}
	}
	return nil
}

// divided reports whether speed may have taken back a row of the day across a cut that is not a publication's.
// No compaction merges the two, and the job's difference does not tell whether they stem from the events.
func (r revised) divided(day calendar.Day, record *catalog.SpeedDay, restated *catalog.Restatement) (bool, error) {
	if !r.table.Layout.Retracts || record.Removed {
		return false, nil
	}
	if restated != nil {
		return record.Touched >= restated.Cut.After, nil
	}
	if published, err := r.Publication(day); published != nil || err != nil {
		return false, err
	}
	switched, err := ledger.Get[catalog.Cut](r.State, catalog.FirstCutKey(r.job, day))
	return switched != nil && record.Touched >= switched.Before, err
}

// addPublished adds the published days within reach of the events. Where that is far, the job's
// difference tells better, but only of a day's rows as they now are, and not of earlier ones that are kept.
func (r revised) addPublished(revision *catalog.Revision, mended bool) error {
	publications, err := r.Publications()
	zone := r.Newest().Plan.Zone
	for _, p := range publications {
		part, ok := p.Tables[r.table.Layout.ID]
		if !ok || part.Expired {
			continue
		}
		within := reach.Hull(r.needs, revision.Source, reach.Day(zone, p.Day), reach.Span{From: part.From, To: part.To}).Days(zone)
		if r.table.Reach.Sessions { // which may have grown since
			within.To++
		}
		if !slices.ContainsFunc(revision.Days, within.Has) {
			continue
		}
		if mended && within.To-within.From > nearDays && !slices.Contains(revision.Days, p.Day) {
			if single, err := r.hasOneVersion(p.Day, part); err != nil {
				return err
			} else if single {
				continue
			}
		}
		r.days[p.Day] = true
	}
	return err
}

// hasOneVersion reports whether all rows that are kept of a published day say what the job's state does.
func (r revised) hasOneVersion(day calendar.Day, part catalog.Published) (bool, error) {
	if part.Cut == nil || part.Cut.Job != r.job {
		return false, nil
	}
	record, _, err := r.SpeedDay(r.job, r.table.Layout.ID, day)
	if record == nil {
		return true, err
	}
	switched, err := ledger.Get[catalog.Cut](r.State, catalog.FirstCutKey(r.job, day))
	cuts := []*catalog.Cut{part.Cut, switched}
	if part.Previous != nil {
		cuts = append(cuts, part.Previous.Cut)
	}
	return !slices.ContainsFunc(cuts, func(cut *catalog.Cut) bool {
		return cut != nil && (record.Touched >= cut.After && record.RemovedBelow <= cut.After || record.Touched >= cut.Before && record.RemovedBelow < cut.After)
	}), err
}
