package intake

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/tideline-data/tideline/ingest/internal/record"
	"github.com/tideline-data/tideline/ingest/internal/wire"
	"github.com/tideline-data/tideline/internal/base/slow"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/format/decode"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// changeColumns follow a change log's declared columns. A delete is a retraction.
var changeColumns = []record.Column{
	{Name: plan.CommittedAt, Meta: true}, {Name: plan.Position, Meta: true}, {Name: plan.Arrival, Meta: true}, {Name: plan.Unchanged, Meta: true},
}

// chunk is some typed records, whose batch has all of the gate's columns.
type chunk struct {
	*decode.Chunk
	// arrivals, in a change log, has an entry per record.
	arrivals []arrival
}

// arrival is a message's place in the order of taking in. Its rows follow each other there.
type arrival struct {
	// Nanos is a time that rises with each message that a process takes in.
	Nanos int64
	// Line orders the rejects of version 1 records, which share a time.
	Line uint32
}

// arrivalClock hands out times, each once.
type arrivalClock struct {
	mu   sync.Mutex
	next int64
}

// take returns the first of n nanoseconds, which are not before now.
func (c *arrivalClock) take(now int64, n int) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.next = max(c.next, now+1) + int64(n)
	return c.next - int64(n)
}

// complete adds what a change log stores besides its declared columns. earlier holds
// the arrivals of the first records, if they are being tried again.
func (g *gate) complete(ctx context.Context, typed *decode.Chunk, earlier []arrival) (*chunk, error) {
	c := &chunk{Chunk: typed}
	if !g.ChangeLog() {
		return c, nil
	}
	if err := g.keepToTable(ctx, typed); err != nil {
		return nil, err
	}
	now := g.now()
	first := g.arrivals.take(now.UnixNano(), len(c.Records))
	c.arrivals = make([]arrival, len(c.Records))
	for i := range c.arrivals {
		if c.arrivals[i].Nanos = first + int64(i); i < len(earlier) && earlier[i].Nanos != 0 {
			c.arrivals[i] = earlier[i]
		}
	}
	c.addChangeColumns()
	// A delete without a time to believe is archived under its commit time.
	times, committed := c.Batch.Cols[g.time], c.Batch.Cols[len(g.Columns)].Ints
	for row, deleted := range c.Batch.Retract {
		if deleted && !slices.Contains(g.key, g.time) && (times.Nulls[row] || times.Ints[row] > now.UnixMicro()+calendar.DayLength) {
			times.Set(row, column.Value{Int: min(committed[row], now.UnixMicro())})
		}
	}
	return c, nil
}

func (c *chunk) addChangeColumns() {
	n := c.Batch.N
	committed, position := column.NewVector(column.TimestampType, n), column.NewVector(column.TextType, n)
	arrived, unchanged := column.NewVector(column.TextType, n), column.NewVector(column.TextType, n)
	var within uint32
	for row, change := range c.Changes {
		if within++; row == 0 || c.From[row] != c.From[row-1] {
			within = 0
		}
		a := c.arrivals[c.From[row]]
		committed.Ints[row] = cmp.Or(change.CommittedAt, a.Nanos/1000)
		if arrived.Texts[row] = record.Arrival(a.Nanos, within); a.Line != 0 {
			arrived.Texts[row] = record.Arrival(a.Nanos, a.Line, within)
		}
		position.Texts[row], position.Nulls[row] = change.Position, change.Position == ""
		unchanged.Texts[row], unchanged.Nulls[row] = change.Unchanged, change.Unchanged == ""
	}
	c.Batch.Cols = append(c.Batch.Cols, committed, position, arrived, unchanged)
}

// arrival returns when a reject was first taken in. One that was kept without comes
// just before the rows that were delivered with it.
func (b *bundle) arrival(r reject) arrival {
	if r.Arrival != 0 {
		return arrival{Nanos: r.Arrival}
	}
	return arrival{Nanos: b.At.UnixNano() - 1, Line: uint32(r.Line) + 1}
}

// rejectIndex holds the arrivals of a change log's rejects, for files that are loaded again.
type rejectIndex struct {
	mu       slow.Lock
	offset   int64
	arrivals map[wire.Hash]arrival
}

// firstArrivals returns the arrivals of the open rows of a match; zero for one that is no reject.
func (l *load) firstArrivals(ctx context.Context, m match) ([]arrival, error) {
	g, index := l.gate, &l.gate.rejected
	if !g.ChangeLog() || len(m.open) == 0 {
		return nil, nil
	}
	index.mu.Lock()
	defer index.mu.Unlock()
	if index.arrivals == nil {
		index.arrivals = map[wire.Hash]arrival{}
	}
	next, err := l.bundlesFrom(ctx, g, receipts{}, index.offset, func(b *bundle) error {
		for _, r := range b.Rejects {
			index.arrivals[wire.Hash(r.ID)] = b.arrival(r)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	index.offset = next
	arrivals := make([]arrival, len(m.open))
	for n, id := range m.openIDs {
		arrivals[n] = index.arrivals[id]
	}
	return arrivals, nil
}
