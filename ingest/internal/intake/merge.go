package intake

import (
	"context"
	"slices"

	"github.com/tideline-data/tideline/ingest/internal/reshape"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/format/decode"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// queue is the messages read from one partition of a user's topic and not yet packed.
type queue struct {
	partition int
	origin    string
	next, end int64 // where to read on, and where the partition ended when last asked
	chunks    []*decoded
	bytes     int
	// stalled means that the last read got nowhere, as behind an open transaction.
	stalled bool
}

// decoded is some messages, each of which gave rows, a reject or nothing.
type decoded struct {
	*decode.Chunk
	rows    *column.Batch
	times   []int64
	rejects []reject
	// The messages before message are taken, with the rows of the selection before
	// row. Those before copied are in the merger's batch already.
	message, row, copied int
}

func (q *queue) empty() bool { return len(q.chunks) == 0 }

// offset returns the offset before which all has been packed.
func (q *queue) offset() int64 {
	if q.empty() {
		return q.next
	}
	return q.chunks[0].Records[q.chunks[0].message].Line
}

// add decodes messages, which p screens. One without a value is a tombstone, and no event.
func (q *queue) add(ctx context.Context, p *parcel, messages []store.Record, next int64) error {
	q.stalled, q.next = next <= q.next, max(next, q.next)
	records := make([]decode.Record, 0, len(messages))
	for i := range messages {
		if m := &messages[i]; len(m.Value) > 0 {
			records = append(records, decode.Record{Line: m.Offset, Raw: m.Value})
		}
	}
	return p.gate.decodeRecords(ctx, nil, records, nil, func(c *chunk, _ int) error {
		for _, r := range c.Records { // which are larger than their messages, if those are Avro
			q.bytes += len(r.Raw)
		}
		p.screen(c)
		b := withUndeclared(c)
		if len(b.Cols) == len(p.gate.columns) {
			b.Cols = append(slices.Clip(b.Cols), reshape.Nulls(column.TextType, b.N))
		}
		q.chunks = append(q.chunks, &decoded{Chunk: c.Chunk, rows: b, times: b.Cols[p.gate.time].Ints, rejects: rejectsOf(c)})
		return nil
	})
}

// hasRow reports whether the next row is the next message's.
func (d *decoded) hasRow() bool {
	return d.row < len(d.rows.Sel) && int(d.From[d.rows.Sel[d.row]]) == d.message
}

// head is the time of a queue's next message. One without rows comes first, and an empty queue last.
func (q *queue) head() int64 {
	if q.empty() {
		return calendar.Latest
	}
	if d := q.chunks[0]; d.hasRow() {
		return d.times[d.rows.Sel[d.row]]
	}
	return calendar.Earliest
}

// starved reports whether the partition has messages that the queue has not.
func (q *queue) starved() bool { return q.empty() && q.next < q.end && !q.stalled }

// merger packs the messages of several queues. It notes from which queue each row
// is to come, and copies the rows a run at a time.
type merger struct {
	all     *column.Batch
	places  [][]int32 // for each queue, where its rows are in all
	turns   []int32   // the queue of each row
	bytes   int
	skipped int64 // messages of other tables
}

// merge packs the queues' messages, the earliest head first, until a queue runs
// out whose partition has more. Taken one partition after another, a backlog would
// make the events of all but the first late.
func (m *merger) merge(queues []*queue, p *parcel) error {
	if slices.ContainsFunc(queues, (*queue).starved) {
		return nil
	}
	heads, rejects := make([]int64, len(queues)), make([][]reject, len(queues))
	for i, q := range queues {
		heads[i] = q.head()
	}
	for {
		first := 0
		for i, head := range heads {
			if head < heads[first] {
				first = i
			}
		}
		q := queues[first]
		if q.empty() {
			break
		}
		if r := m.take(q, first); r != nil {
			rejects[first] = append(rejects[first], *r)
		}
		if heads[first] = q.head(); q.starved() {
			break
		}
		if len(m.turns) >= column.BatchRows || m.bytes >= batchBytes {
			if err := m.pack(queues, p); err != nil {
				return err
			}
		}
	}
	for i, q := range queues {
		p.keep(q.origin, nil, rejects[i])
	}
	p.report.Skipped, m.skipped = p.report.Skipped+m.skipped, 0
	return m.pack(queues, p)
}

// take moves past a queue's next message, and returns its reject if it has one.
func (m *merger) take(q *queue, turn int) (r *reject) {
	d := q.chunks[0]
	for ; d.hasRow(); d.row++ {
		m.turns = append(m.turns, int32(turn))
	}
	if len(d.rejects) > 0 && int(d.Rejects[len(d.Rejects)-len(d.rejects)].Record) == d.message {
		r, d.rejects = &d.rejects[0], d.rejects[1:]
	}
	if len(d.Skipped) > 0 && int(d.Skipped[0]) == d.message {
		d.Skipped, m.skipped = d.Skipped[1:], m.skipped+1
	}
	size := len(d.Records[d.message].Raw)
	m.bytes, q.bytes = m.bytes+size, q.bytes-size
	if d.message++; d.message == len(d.Records) {
		m.gather(d, turn)
		q.chunks[0], q.chunks = nil, q.chunks[1:]
	}
	return r
}

// gather copies the rows that have been taken from a chunk.
func (m *merger) gather(d *decoded, turn int) {
	if m.all == nil {
		m.all = column.NewBatch(d.rows.Types())
	}
	for len(m.places) <= turn {
		m.places = append(m.places, nil)
	}
	m.places[turn] = append(m.places[turn], column.All(m.all.N + d.row - d.copied)[m.all.N:]...)
	m.all.AppendRows(d.rows, d.rows.Sel[d.copied:d.row])
	d.copied = d.row
}

func (m *merger) pack(queues []*queue, p *parcel) error {
	if m.bytes = 0; len(m.turns) == 0 {
		return nil
	}
	for i, q := range queues {
		if !q.empty() {
			m.gather(q.chunks[0], i)
		}
	}
	taken := make([]int, len(queues))
	for i, turn := range m.turns {
		m.turns[i] = m.places[turn][taken[turn]]
		taken[turn]++
	}
	err := p.addEvents(m.all.Where(m.turns)) // routing and encoding keep the order of a selection
	m.all.Reset()
	m.turns = m.turns[:0]
	for i := range m.places {
		m.places[i] = m.places[i][:0]
	}
	return err
}
