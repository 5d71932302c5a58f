package publish

import (
	"context"
	"fmt"

	"github.com/tideline-data/tideline/batchlayer/internal/engine"
	"github.com/tideline-data/tideline/batchlayer/internal/spill"
	"github.com/tideline-data/tideline/internal/base/slow"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// insertBytes is the size beyond which a larger insert gains nothing.
const insertBytes = 32 << 20

// inserter gathers the rows of many merge tasks into few, large inserts.
type inserter struct {
	warehouse store.Warehouse
	run       store.Run
	limit     int

	mu      slow.Lock
	pending map[*plan.Table][]store.Rows
	bytes   int
	seq     int64
	counts  engine.PerDay[int64]
}

func newInserter(warehouse store.Warehouse, run store.Run, limit int) *inserter {
	return &inserter{warehouse: warehouse, run: run, limit: min(limit, insertBytes), pending: map[*plan.Table][]store.Rows{}, counts: engine.PerDay[int64]{}}
}

// add is an engine.Sink.
func (in *inserter) add(ctx context.Context, t *plan.Table, day calendar.Day, b *column.Batch) error {
	if b.Len() == 0 {
		return nil
	}
	rows, size := column.NewBatch(b.Types()), spill.Size(b)
	spill.Keep(rows, b, b.Sel)
	in.mu.Lock()
	in.pending[t] = append(in.pending[t], store.Rows{Day: day, Seq: in.seq, Batch: rows})
	in.counts.Set(t.Name, day, in.counts[t.Name][day]+int64(b.Len()))
	in.bytes += size
	full := in.bytes >= in.limit
	in.mu.Unlock()
	if full {
		return in.flush(ctx)
	}
	return nil
}

func (in *inserter) flush(ctx context.Context) error {
	in.mu.Lock()
	pending := in.pending
	in.pending, in.bytes, in.seq = map[*plan.Table][]store.Rows{}, 0, in.seq+1
	in.mu.Unlock()
	for t, rows := range pending {
		if err := in.warehouse.Insert(ctx, t.Layout, in.run, rows); err != nil {
			return fmt.Errorf("store the rows of %s: %w", t.Model(), err)
		}
	}
	return nil
}
