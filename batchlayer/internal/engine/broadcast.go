package engine

import (
	"context"
	"errors"

	"github.com/tideline-data/tideline/batchlayer/internal/keyed"
	"github.com/tideline-data/tideline/batchlayer/internal/order"
	"github.com/tideline-data/tideline/batchlayer/internal/spill"
	"github.com/tideline-data/tideline/internal/base/slow"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// broadcast is the dimensions as a job's tasks see them. One with load: lru is held
// whole for the length of the job, like any other, if it fits in the room that is
// left: a day of events would ask the cache for most of its rows, and many times over.
type broadcast struct {
	source.Dimensions

	mu      slow.Lock
	room    int
	indexes map[snapshotOf]*order.Index // nil for one that does not fit
}

type snapshotOf struct {
	dimension string
	source.Snapshot
}

func newBroadcast(dimensions source.Dimensions, room int) *broadcast {
	return &broadcast{Dimensions: dimensions, room: room, indexes: map[snapshotOf]*order.Index{}}
}

func (b *broadcast) Lookup(ctx context.Context, d *plan.Dimension, s source.Snapshot, keys *column.Batch, found []int32) (*column.Batch, error) {
	index, err := b.index(ctx, d, s)
	if err != nil {
		return nil, err
	}
	if index == nil {
		return b.Dimensions.Lookup(ctx, d, s, keys, found)
	}
	var rows order.Rows
	rows.View(keys, order.By{Keys: plan.UpTo(len(keys.Cols)), Time: -1})
	for i, span := range index.Find(nil, &rows, 0, 0) {
		if found[keys.Sel[i]] = -1; span.From < span.To {
			found[keys.Sel[i]] = index.Row(span.From)
		}
	}
	return index.Batch, nil
}

var errNoRoom = errors.New("the snapshot does not fit")

func (b *broadcast) index(ctx context.Context, d *plan.Dimension, s source.Snapshot) (*order.Index, error) {
	if !d.LRU {
		return nil, nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	key := snapshotOf{d.Name, s}
	if index, tried := b.indexes[key]; tried {
		return index, nil
	}
	var batches []*column.Batch
	size := 0
	err := b.Scan(ctx, d, s, func(rows *column.Batch) error {
		if size += spill.Size(rows) + rows.Len()*order.RowBytes; size > b.room {
			return errNoRoom
		}
		batches = append(batches, spill.Copy(rows))
		return nil
	})
	switch {
	case size > b.room:
		b.indexes[key] = nil
	case err != nil:
		return nil, err
	default:
		b.indexes[key] = order.NewIndex(keyed.Concat(column.Types(d.Fields()), batches), order.By{Keys: d.Index(d.Key...), Time: -1})
		b.room -= size
	}
	return b.indexes[key], nil
}
