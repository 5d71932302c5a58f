package engine

import (
	"context"
	"fmt"
	"sync"

	"github.com/tideline-data/tideline/batchlayer/internal/spill"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// insertBytes is the size beyond which a larger insert gains nothing.
const insertBytes = 32 << 20

// Inserter gathers the rows of many merge tasks into few, large inserts.
type Inserter struct {
	warehouse store.Warehouse
	run       store.Run
	limit     int

	mu      sync.Mutex
	pending map[*plan.Table][]store.Rows
	bytes   int
	seq     int64
	counts  PerDay[int64]
}

// NewInserter returns one that holds about limit bytes.
func NewInserter(warehouse store.Warehouse, run store.Run, limit int) *Inserter {
	return &Inserter{warehouse: warehouse, run: run, limit: min(limit, insertBytes), pending: map[*plan.Table][]store.Rows{}, counts: PerDay[int64]{}}
}

// Add is a Sink.
func (in *Inserter) Add(ctx context.Context, t *plan.Table, day calendar.Day, b *column.Batch) error {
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

// Finish inserts what is left, and returns the number of all rows.
func (in *Inserter) Finish(ctx context.Context) (PerDay[int64], error) {
	return in.counts, in.flush(ctx)
}

func (in *Inserter) flush(ctx context.Context) error {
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
