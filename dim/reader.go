package dim

import (
	"context"
	"errors"
	"slices"

	"github.com/tideline-data/tideline/dim/internal/lookup"
	"github.com/tideline-data/tideline/dim/internal/registry"
	"github.com/tideline-data/tideline/dim/internal/snapshot"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/base/slow"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// NewLakeReader returns dimensions that need only the lake, for a short-lived
// process. It lists a dimension's snapshots once, holds each that it looks in
// whole, and cannot choose for speed.
func NewLakeReader(lake store.Lake, zone *calendar.Zone) source.Dimensions {
	return &lakeReader{lake: lake, zone: zone, byDimension: map[string]*snapshotCache{}, sources: map[sourceKey]*lookup.Source{}}
}

type lakeReader struct {
	lake store.Lake
	zone *calendar.Zone

	mu          slow.Lock
	byDimension map[string]*snapshotCache
	sources     map[sourceKey]*lookup.Source
}

type snapshotCache struct {
	list registry.List
	full *lookup.Full
}

// snapshotsOf is called with mu held.
func (r *lakeReader) snapshotsOf(ctx context.Context, d *plan.Dimension) (*snapshotCache, error) {
	if r.byDimension[d.Name] == nil {
		list, err := snapshot.Others(ctx, r.lake, d.Name, nil)
		if err != nil {
			return nil, err
		}
		slices.SortFunc(list, func(a, b *snapshot.Manifest) int { return snapshot.Compare(a.Snapshot, b.Snapshot) })
		r.byDimension[d.Name] = &snapshotCache{list: list, full: lookup.NewFull()}
	}
	return r.byDimension[d.Name], nil
}

func (r *lakeReader) find(ctx context.Context, d *plan.Dimension, at source.Snapshot) (*lookup.Source, *lookup.Full, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, err := r.snapshotsOf(ctx, d)
	if err != nil {
		return nil, nil, err
	}
	key := sourceKey{d, at}
	if r.sources[key] == nil {
		i := slices.IndexFunc(s.list, func(m *snapshot.Manifest) bool { return m.Snapshot == at })
		if i < 0 {
			return nil, nil, diag.New(diag.NotFound, "%s has no revision %d of a snapshot dated %s", d.Name, at.Revision, at.Day)
		}
		made, err := lookup.NewSource(snapshot.View{Manifest: s.list[i], Wanted: d, Lake: r.lake, Zone: r.zone})
		if err != nil {
			return nil, nil, err
		}
		r.sources[key] = made
	}
	return r.sources[key], s.full, nil
}

func (r *lakeReader) ForSpeed(context.Context, *plan.Dimension, calendar.Day) (source.Snapshot, error) {
	return source.Snapshot{}, errors.New("the lake does not say which snapshots speed uses")
}

func (r *lakeReader) ForBatch(ctx context.Context, d *plan.Dimension, day calendar.Day) (source.Snapshot, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, err := r.snapshotsOf(ctx, d)
	if err != nil {
		return source.Snapshot{}, err
	}
	return choose(ctx, d, day, func(context.Context) (registry.List, error) { return s.list, nil })
}

func (r *lakeReader) Lookup(ctx context.Context, d *plan.Dimension, at source.Snapshot, keys *column.Batch, found []int32) (*column.Batch, error) {
	if err := checkKeys(d, keys); err != nil {
		return nil, err
	}
	from, full, err := r.find(ctx, d, at)
	if err != nil {
		return nil, err
	}
	return full.Lookup(ctx, from, keys, found)
}

func (r *lakeReader) Scan(ctx context.Context, d *plan.Dimension, at source.Snapshot, emit func(*column.Batch) error) error {
	from, _, err := r.find(ctx, d, at)
	if err != nil {
		return err
	}
	return from.Scan(ctx, emit)
}
