package erasure

import (
	"context"
	"slices"

	"github.com/tideline-data/tideline/dim"
	"github.com/tideline-data/tideline/ingest"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/flow"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
)

// Taking the events back does not reach what was made from others: from events that have expired, and are no
// longer there to take back, and from events that stay and have met an erased row of a dimension.
// The models that may have those are replayed.

func (s *subject) snapshotRows() dim.Matcher { return dim.Matcher{Names: s.Names, Select: s.Select} }

// eraseSnapshots first records what a later step needs to know of the rows.
func (a attempt) eraseSnapshots(ctx context.Context) error {
	matched, err := a.Dimensions.Count(ctx, a.who.snapshotRows())
	if err != nil {
		return err
	}
	for _, d := range matched {
		if d.Rows == 0 {
			continue
		}
		byKey, err := a.matchedByKey(ctx, d)
		if err != nil {
			return err
		}
		found := a.found(d.Dimension)
		if found.Snapshots == 0 { // they have come since the survey
			a.record.Rows, found.Rows, found.Total, found.Snapshots = a.record.Rows+d.Rows, d.Rows, d.Total, d.Snapshots
		}
		found.Replayed = found.Replayed || !byKey
	}
	if err := a.Env.Ledger.Write(ctx, a.record.entry()); err != nil {
		return err
	}
	return a.Dimensions.Erase(ctx, a.who.snapshotRows())
}

// found returns a table's entry in the record, to be changed.
func (a attempt) found(name string) *Found {
	a.record.Tables = slices.Clone(a.record.Tables) // the ledger's state has them too
	at := slices.IndexFunc(a.record.Tables, func(f Found) bool { return f.Name == name })
	if at < 0 {
		at, a.record.Tables = len(a.record.Tables), append(a.record.Tables, Found{Name: name})
	}
	return &a.record.Tables[at]
}

// keyValues returns the subject's values for a dimension's key, if that is one column.
func (a attempt) keyValues(d *plan.Dimension) []string {
	if d == nil || len(d.Key) != 1 {
		return nil
	}
	return a.who.valuesOf(d.Key[0])
}

// matchedByKey reports whether the keys of all the rows are among the subject's values.
func (a attempt) matchedByKey(ctx context.Context, all dim.Matched) (bool, error) {
	d := a.Env.Project.Dimension(all.Dimension)
	values := a.keyValues(d)
	if len(values) == 0 || len(a.who.columns) == 1 {
		return len(values) > 0, nil
	}
	byKey, err := a.Dimensions.Count(ctx, newSubject(map[string][]string{d.Key[0]: values}, a.who.zone).snapshotRows())
	return slices.ContainsFunc(byKey, func(m dim.Matched) bool { return m.Dimension == all.Dimension && m.Rows == all.Rows }), err
}

// orderReplays makes a revision, which no speed job can follow, of a source of each such model.
func (a attempt) orderReplays(ctx context.Context) error {
	if slices.ContainsFunc(a.record.Tables, func(f Found) bool { return f.Snapshots > 0 }) {
		if err := a.Speed.RollCall(ctx); err != nil { // no event that comes later meets the old snapshots
			return err
		}
	}
	view, err := catalog.Read(a.Env.Ledger.State())
	if err != nil {
		return err
	}
	plans, replayed := []*plan.Project{view.Live.Plan, view.Newest().Plan}, map[string]bool{}
	for _, f := range a.record.Tables {
		if f.Snapshots > 0 && !f.Replayed {
			if f.Replayed, err = a.stillLookedUp(ctx, plans, f.Name); err != nil {
				return err
			}
			a.found(f.Name).Replayed = f.Replayed
		}
		for _, t := range slices.Concat(plans[0].Tables, plans[1].Tables) {
			if f.Replayed && t.Kind != plan.Derived && slices.Contains(t.Dimensions, f.Name) {
				replayed[t.Sources[0]] = true
			}
		}
	}
	return a.eachSource(func(s holder) error {
		held, err := s.ingest.Archive().Holdings(ctx, s.Name)
		if err != nil || !held.Expired && !replayed[s.Name] {
			return err
		}
		return a.remove(ctx, s, ingest.Removal{Kind: ingest.Erase, Purge: true}, func() (ingest.Matcher, error) {
			return ingest.Matcher{Request: source.Request{Source: s.Source}}, nil // of no day
		})
	})
}

// stillLookedUp reports whether an event that stays may have met one of a dimension's rows that were erased by their keys.
func (a attempt) stillLookedUp(ctx context.Context, plans []*plan.Project, dimension string) (bool, error) {
	own, searched := a.Env.Project.Dimension(dimension), map[flow.SourceColumn]bool{}
	for _, p := range plans {
		keys, copied := flow.LookupKeys(p, dimension)
		if !copied || len(keys) > 0 && (own == nil || !slices.Equal(p.Dimension(dimension).Key, own.Key)) {
			return true, nil
		}
		for _, key := range keys {
			at := slices.IndexFunc(a.sources, func(s holder) bool { return s.Name == key.Source })
			if at < 0 || column.Find(a.sources[at].Fields(), key.Column) < 0 {
				return true, nil
			}
			if searched[key] {
				continue
			}
			searched[key] = true
			m, _, err := a.sources[at].matcher(ctx, newSubject(map[string][]string{key.Column: a.keyValues(own)}, a.who.zone))
			if err != nil {
				return false, err
			}
			if left, err := a.sources[at].count(ctx, m); left.Rows > 0 || err != nil {
				return true, err
			}
		}
	}
	return false, nil
}

// recompute waits for the new speed jobs, and computes the days that looked in a snapshot whose models are replayed.
func (a attempt) recompute(ctx context.Context) error {
	if err := a.settle(ctx); err != nil {
		return err
	}
	var dimensions []string
	for _, found := range a.record.Tables {
		if found.Replayed {
			dimensions = append(dimensions, found.Name)
		}
	}
	return a.Batch.Recompute(ctx, dimensions)
}
