// Package record is the format of a source's log, and the rule by which every
// reader derives the same event clock and lateness from it.
//
// A record carries all that the rule needs, the lateness in force included, so a
// replay agrees with the first reading whatever the project says by then.
package record

import (
	"encoding/binary"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// A record is this byte, its Kind as a byte, and Ingested and Lateness as varints. A clock
// record ends with To. Any other goes on with Tag, Time and the number of columns as uvarints;
// each column's Name and From, after their lengths, and a byte for Meta; the Origin; and Body.
// Times are microseconds since 1970. Version 1 has no Meta bytes, and no Origin.
const version = 2

// Kind says what a record holds. Its numbers are part of the format.
type Kind byte

// The kinds of record.
const (
	Events   Kind = 1 + iota
	Backfill      // events that are late by definition and move no clock
	Advance       // the source is complete up to To
	Raise         // a silent partition follows its source's slowest active one
	Idle          // a silent source's clock runs on with the wall clock
)

// Column is a stored column, as it was declared when its events were taken in.
type Column struct {
	Name string `json:"name"`
	From string `json:"from,omitempty"`
	// Meta marks a column that Tideline adds, such as a change's position. Those come
	// after the declared ones, and a reader passes over any that it does not know.
	Meta bool `json:"meta,omitempty"`
}

// Record is an entry of a source's log.
type Record struct {
	Kind     Kind
	Ingested int64
	Lateness int64
	// To is the time that a clock record moves the clock to.
	To int64

	// Tag lets a writer recognise its own events.
	Tag uint64
	Origin
	// Columns, once decoded, end with the lineage columns.
	Columns []Column
	// Time is the index of the event time in Columns.
	Time int
	// Body is an encoded batch of the Columns before those; then, with a Load, of the rows'
	// lines; and then, if any were kept, of the undeclared fields.
	Body []byte

	stored int // how many of Columns are in Body
}

// Topic names a source's log.
func Topic(source string) string { return "events." + source + ".v1" }

// Partition names one partition of a source's log.
func Partition(source string, index int) store.Partition {
	return store.Partition{Topic: Topic(source), Index: index}
}

// HasEvents reports whether r is other than a clock record.
func (r *Record) HasEvents() bool { return r.Kind == Events || r.Kind == Backfill }

// Encode returns r's bytes. The selected rows of events, which is nil for a clock
// record, take the place of Body.
func (r *Record) Encode(events *column.Batch) []byte { return r.Append(nil, events) }

// Append is Encode into memory that the caller has.
func (r *Record) Append(data []byte, events *column.Batch) []byte {
	data = append(data, version, byte(r.Kind))
	data = binary.AppendVarint(binary.AppendVarint(data, r.Ingested), r.Lateness)
	if !r.HasEvents() {
		return binary.AppendVarint(data, r.To)
	}
	for _, n := range []uint64{r.Tag, uint64(r.Time), uint64(len(r.Columns))} {
		data = binary.AppendUvarint(data, n)
	}
	for _, c := range r.Columns {
		data = append(binary.AppendUvarint(data, uint64(len(c.Name))), c.Name...)
		data = append(binary.AppendUvarint(data, uint64(len(c.From))), c.From...)
		if data = append(data, 0); c.Meta {
			data[len(data)-1] = 1
		}
	}
	return column.Encode(r.appendOrigin(data), events)
}

// Decode reads what Encode wrote. The record refers to data.
func Decode(data []byte) (*Record, error) {
	if len(data) < 2 {
		return nil, errDamaged()
	}
	r, in := &Record{Kind: Kind(data[1])}, column.Reader{Data: data[2:]}
	if data[0] < 1 || data[0] > version || r.Kind < Events || r.Kind > Idle {
		return nil, diag.New(diag.Corrupt, "the log record has format version %d and kind %d; this release reads up to version %d", data[0], data[1], version).
			WithHint("run the release that wrote it, or a later one")
	}
	r.Ingested, r.Lateness = in.Varint(), in.Varint()
	if r.HasEvents() {
		r.readEvents(&in, data[0])
	} else {
		r.To = in.Varint()
	}
	if in.Failed {
		return nil, errDamaged()
	}
	return r, nil
}

// Batch decodes the event time and the columns that want accepts, or all columns
// if want is nil. Index len(Columns) is the undeclared fields, nil if there are none.
func (r *Record) Batch(want func(int) bool) (*column.Batch, error) {
	wanted := func(i int) bool { return want == nil || i == r.Time || want(i) }
	b, _, err := column.DecodeSome(r.Body, func(i int) bool { return i < r.stored && wanted(i) || i == r.stored && wanted(len(r.Columns)) })
	if err != nil {
		return nil, diag.New(diag.Corrupt, "%w", err)
	}
	if len(b.Cols) == r.stored {
		b.Cols = append(b.Cols, nil)
	}
	if len(b.Cols) != r.stored+1 || b.Cols[r.Time].Type != column.TimestampType {
		return nil, errDamaged()
	}
	b.Cols = append(r.withOrigin(b.Cols[:r.stored:r.stored], b.N, wanted), b.Cols[r.stored])
	return b, nil
}

func errDamaged() error { return diag.New(diag.Corrupt, "the log record is damaged") }

func (r *Record) readEvents(in *column.Reader, written byte) {
	r.Tag = in.Uvarint()
	time, columns := in.Uvarint(), in.Uvarint()
	if time >= columns || columns > uint64(len(in.Data)) {
		in.Failed = true
		return
	}
	r.Time, r.Columns = int(time), make([]Column, columns, int(columns)+len(lineage))
	for i := range r.Columns {
		r.Columns[i] = Column{Name: readText(in), From: readText(in), Meta: written > 1 && in.Uvarint() == 1}
	}
	if r.stored = len(r.Columns); written > 1 {
		r.readOrigin(in)
	}
	r.Body = in.Data
}

func readText(in *column.Reader) string { return column.String(in.Take(in.Uvarint())) }
