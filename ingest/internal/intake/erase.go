package intake

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/tideline-data/tideline/ingest/internal/journal"
	"github.com/tideline-data/tideline/ingest/internal/record"
	"github.com/tideline-data/tideline/ingest/internal/wire"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/format/decode"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// keysAtOnce bounds the journal's keys that one commit of housekeeping changes.
const keysAtOnce = 2048

const erasedReason = "the reason was removed by an erasure"

// Subject recognises what is to be erased.
type Subject interface {
	// Names reports whether a column is one of those by which it is known.
	Names(column.Field) bool
	// Select returns, in order, the rows of b that have one of its values in such a column.
	Select(fields []column.Field, b *column.Batch) []int32
	// Mentioned reports whether text has one of its values, and Identified whether
	// it has one that is too long to be there by chance.
	Mentioned(text []byte) bool
	Identified(text []byte) bool
}

// Topics names those of a source: of its events, its receipts and its rejects.
func Topics(source string) []string {
	return []string{record.Topic(source), receiptsTopic(source), rejectsPartition(source).Topic}
}

// CountRejects counts those that EraseRejects would take off a source's list.
func (in *Intake) CountRejects(ctx context.Context, source string, who Subject) (count int64, err error) {
	g := in.gates[source]
	err = in.eachBundle(ctx, g, func(b *bundle) error {
		theirs, _, err := g.divide(b, who)
		count += int64(len(theirs))
		return err
	})
	return count, err
}

// EraseRejects writes a source's rejects again without a subject's, which are never accepted afterwards.
func (in *Intake) EraseRejects(ctx context.Context, source string, who Subject) error {
	g := in.gates[source]
	return in.sift(ctx, g, func(b *bundle, s *sifted) (_ bool, err error) {
		dropped := *b
		if dropped.Rejects, b.Rejects, err = g.divide(b, who); err != nil {
			return false, err
		}
		if s.dropped, s.barred = append(s.dropped, dropped), true; len(b.Rejects) > 0 {
			for _, value := range b.encode(g.log.MaxRecordBytes()) {
				s.moved = append(s.moved, store.Record{Partition: rejectsPartition(source), Value: value})
			}
		}
		return true, nil
	})
}

// divide finds a subject's among some rejects. Where the columns of a record can be read they
// decide, so that erasing buyer 7 spares another's order of 7 items.
func (g *gate) divide(b *bundle, who Subject) (theirs, others []reject, err error) {
	matches, known, err := g.readSubjects(b, who)
	everyOne := who.Identified(b.Context)
	for i, r := range b.Rejects {
		if everyOne || matches[i] || who.Identified(r.Raw) || !known[i] && who.Mentioned(r.Raw) {
			theirs = append(theirs, r)
		} else {
			others = append(others, r)
		}
	}
	return theirs, others, err
}

// readSubjects says of each reject whether it has a subject's value in one of its columns, and whether it has
// any value there. It reads the other columns as text, since one of those may be why the record was rejected.
func (g *gate) readSubjects(b *bundle, who Subject) (matches, known []bool, err error) {
	schema, named := g.Schema, []int{}
	schema.Columns = slices.Clone(schema.Columns)
	for i, c := range schema.Columns {
		if who.Names(c.Field) {
			named = append(named, i)
		} else {
			schema.Columns[i] = plan.Input{Field: column.Field{Name: c.Name, Type: column.TextType}, From: c.From}
		}
	}
	raw := make([][]byte, len(b.Rejects))
	for i, r := range b.Rejects {
		raw[i] = r.Raw
	}
	matches, known = make([]bool, len(raw)), make([]bool, len(raw))
	c, err := decode.Records(decode.Options{Schema: &schema, Zone: g.options.Zone, ID: g.ID}, b.Context, raw)
	if diag.KindOf(err) == diag.BadInput { // such as a header that lacks a column declared since
		return matches, known, nil
	} else if err != nil {
		return matches, known, err
	}
	for _, row := range who.Select(schema.Fields(), c.Batch) {
		matches[c.From[row]] = true
	}
	values := c.Batch.Pick(named).Cols
	for _, row := range c.Batch.Sel { // a change also holds the row as it was before
		known[c.From[row]] = !g.ChangeLog() && !column.AllNull(values, row)
	}
	return matches, known, nil
}

// EraseReplies takes the reasons for rejects, which quote values, out of the replies that are kept for repeated deliveries.
func (in *Intake) EraseReplies(ctx context.Context, source string) error {
	g := in.gates[source]
	for _, j := range g.journals {
		if err := eraseReasons(ctx, j, "k", keyTTL, func(r *wire.Report) []wire.LineError { return r.Errors }); err != nil {
			return err
		}
	}
	return eraseReasons(ctx, g.journals[keyedJournal], "t", replyTTL, func(o *outcome) []wire.LineError { return o.Errors })
}

func eraseReasons[T wire.Report | outcome](ctx context.Context, j *journal.Journal, prefix string, ttl time.Duration, errorsOf func(*T) []wire.LineError) error {
	var keys []string
	err := j.View(ctx, func(tx *journal.Txn) error {
		keys = slices.DeleteFunc(tx.Keys(prefix), func(key string) bool {
			value := tx.Get(key) // nil if it has expired, and is yet to be deleted
			return value != nil && bytes.Count(value, []byte(`"reason"`)) == bytes.Count(value, []byte(erasedReason))
		})
		return nil
	})
	for some := range slices.Chunk(keys, keysAtOnce) {
		if err != nil {
			break
		}
		err = j.Update(ctx, func(tx *journal.Txn) error {
			for _, key := range some {
				reply, err := journal.GetJSON[T](tx, key)
				if err != nil {
					return err
				}
				if reply == nil {
					tx.Put(key, nil, 0)
					continue
				}
				for i := range errorsOf(reply) {
					errorsOf(reply)[i].Reason = erasedReason
				}
				journal.PutJSON(tx, key, reply, ttl)
			}
			return nil
		})
	}
	return err
}
