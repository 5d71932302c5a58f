package intake

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/tideline-data/tideline/ingest/internal/journal"
	"github.com/tideline-data/tideline/ingest/internal/record"
	"github.com/tideline-data/tideline/ingest/internal/wire"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/format/decode"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// batchBytes is about how many bytes of records are decoded, or kept aside, together.
const batchBytes = 4 << 20

// parcel is a delivery, packed for the log.
type parcel struct {
	gate    *gate
	head    record.Record
	records []store.Record
	bytes   int64
	report  wire.Report
	// kept counts the rejects in records, and cleared the earlier ones now accepted.
	kept, cleared int64
	// days has those of a load's events.
	days map[calendar.Day]bool
}

func (in *Intake) newParcel(g *gate, backfill bool, tag uint64) *parcel {
	p := &parcel{gate: g, days: map[calendar.Day]bool{}, report: wire.Report{Errors: []wire.LineError{}}, head: record.Record{
		Kind: record.Events, Ingested: in.env.Now().UnixMicro(), Lateness: g.Lateness, Tag: tag, Columns: g.columns, Time: g.time,
	}}
	if backfill {
		p.head.Kind = record.Backfill
	}
	return p
}

// screen rejects the records of c that are too large, or dated too far ahead.
func (p *parcel) screen(c *chunk) {
	p.screenSize(c)
	zone, times := p.gate.options.Zone, c.Batch.Cols[p.gate.time].Ints
	var refused map[int32]bool
	for _, row := range c.Batch.Sel {
		if times[row] <= p.head.Ingested+calendar.DayLength || refused[c.From[row]] {
			continue
		}
		if refused == nil {
			refused = map[int32]bool{}
		}
		refused[c.From[row]] = true
		c.Rejects = append(c.Rejects, decode.Reject{Record: c.From[row], Reason: fmt.Sprintf(
			"%s: %s is over a day in the future; check the sender's clock and the column's format", p.gate.columns[p.gate.time].Name, zone.Format(times[row]))})
	}
	if refused != nil {
		c.Batch.Sel = slices.DeleteFunc(slices.Clone(c.Batch.Sel), func(row int32) bool { return refused[c.From[row]] })
	}
	slices.SortFunc(c.Rejects, func(a, b decode.Reject) int { return cmp.Compare(a.Record, b.Record) })
}

// add packs a chunk's events and reports its rejects, which are then in c.Rejects.
// Keeping those is up to the caller.
func (p *parcel) add(c *chunk) error {
	p.screen(c)
	p.report.Skipped += int64(len(c.Skipped))
	for _, r := range c.Rejects {
		if p.report.Rejected++; len(p.report.Errors) < wire.ListedErrors {
			p.report.Errors = append(p.report.Errors, wire.LineError{Line: c.Records[r.Record].Line, Reason: r.Reason})
		}
	}
	p.noteKeyChanges(c)
	b := withUndeclared(c)
	if p.head.Load != "" {
		p.gate.noteDays(c, p.days)
		b.Cols = slices.Insert(slices.Clone(b.Cols), len(p.gate.columns), c.lines())
	}
	return p.addEvents(b)
}

// lines gives each row's place in its file.
func (c *chunk) lines() *column.Vector {
	lines := column.NewVector(column.BigintType, c.Batch.N)
	for _, row := range c.Batch.Sel {
		lines.Ints[row] = c.Records[c.From[row]].Line
	}
	return lines
}

func (g *gate) noteDays(c *chunk, days map[calendar.Day]bool) {
	var start, end int64
	for _, row := range c.Batch.Sel {
		if t := c.Batch.Cols[g.time].Ints[row]; t < start || t >= end {
			var day calendar.Day
			day, start, end = g.options.Zone.Bounds(t)
			days[day] = true
		}
	}
}

func (p *parcel) sortedDays() []calendar.Day { return slices.Sorted(maps.Keys(p.days)) }

func withUndeclared(c *chunk) *column.Batch {
	b := *c.Batch
	if c.Undeclared != nil && slices.Contains(c.Undeclared.Nulls, false) {
		b.Cols = append(slices.Clip(b.Cols), c.Undeclared)
	}
	return &b
}

func (p *parcel) addEvents(b *column.Batch) error {
	p.report.Accepted += int64(b.Len())
	parts, err := p.gate.route(b)
	if err != nil {
		return err
	}
	for partition, rows := range parts {
		if err := p.pack(partition, b.Where(rows)); err != nil {
			return err
		}
	}
	return nil
}

// encodingRooms lets a record be encoded before its size is known, and kept at just that size.
var encodingRooms = sync.Pool{New: func() any { return new([]byte) }}

func (p *parcel) pack(partition int, b *column.Batch) error {
	if b.Len() == 0 {
		return nil
	}
	room := encodingRooms.Get().(*[]byte)
	defer encodingRooms.Put(room)
	value := p.head.Append((*room)[:0], b)
	*room = value
	switch half := b.Len() / 2; {
	case len(value) <= p.gate.log.MaxRecordBytes():
		p.push(store.Record{Partition: record.Partition(p.gate.Name, partition), Value: bytes.Clone(value)})
		return nil
	case half == 0:
		return diag.New(diag.TooLarge, "an event takes over %d bytes once it is typed", p.gate.log.MaxRecordBytes())
	default:
		if err := p.pack(partition, b.Where(b.Sel[:half])); err != nil {
			return err
		}
		return p.pack(partition, b.Where(b.Sel[half:]))
	}
}

func (p *parcel) push(r store.Record) {
	p.records, p.bytes = append(p.records, r), p.bytes+int64(cap(r.Value))
}

func (p *parcel) commit(tx *journal.Txn) {
	count := journal.Tally{Accepted: p.report.Accepted, Rejected: p.kept - p.cleared}
	if p.head.Staged { // Retire counts them
		count.Rejected = 0
	}
	tx.Append(p.records, count)
}

// decodeRecords types framed records a batch at a time. Each chunk comes with the
// index in records of its first. earlier is as for complete.
func (g *gate) decodeRecords(ctx context.Context, file []byte, records []decode.Record, earlier []arrival, use func(c *chunk, first int) error) error {
	for first := 0; first < len(records); {
		end := first
		for size := 0; end < len(records) && end-first < column.BatchRows && size < batchBytes; end++ {
			size += len(records[end].Raw)
		}
		typed, err := g.decodeSome(ctx, file, records[first:end:end])
		if err != nil {
			return err
		}
		c, err := g.complete(ctx, typed, earlier[min(first, len(earlier)):])
		if err != nil {
			return err
		}
		if err := use(c, first); err != nil {
			return err
		}
		first = end
	}
	return nil
}
