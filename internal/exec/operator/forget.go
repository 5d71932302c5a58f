package operator

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/state"
)

// Forget takes retractions of records that Push has passed, and passes them on. The next record of
// each such event then counts as its first.
func (d *Dedupe) Forget(b *column.Batch) error {
	if err := d.Save(); err != nil {
		return err
	}
	cols, times, id := b.Pick(d.id.Columns).Cols, b.Cols[d.id.Time].Ints, b.Pick(d.id.ID).Cols
	spans := map[int64]map[xxh3.Uint128]bool{}
	for row, key := range d.keys.Keys(cols, b.Sel) {
		if span := times[row] >> spanShift; !column.AllNull(id, row) {
			if spans[span] == nil {
				spans[span] = map[xxh3.Uint128]bool{}
			}
			spans[span][xxh3.Hash128(key)] = true
		}
	}
	clear(d.recent[:])
	for span, ids := range spans {
		delete(d.newer, span)
		delete(d.older, span)
		if err := d.forgetInBlocks(span, ids); err != nil {
			return err
		}
		for id := range ids {
			if err := d.single.Add(matchKey(id), state.Entry{Time: span << spanShift, Weight: -1}); err != nil {
				return err
			}
		}
	}
	return forward(d.next, b)
}

// forgetInBlocks leaves in ids those that the span's blocks did not have. A block stays
// even if it is empty, since only a span with a block is looked for among the single ids.
func (d *Dedupe) forgetInBlocks(span int64, ids map[xxh3.Uint128]bool) error {
	blocks, err := readRange(nil, d.blocks, spanKey(span), span<<spanShift, span<<spanShift)
	if err != nil {
		return err
	}
	for _, e := range blocks {
		if len(e.Value)%idBytes != 0 {
			return errDamagedState
		}
		var kept []byte
		for rest := []byte(e.Value); len(rest) > 0; rest = rest[idBytes:] {
			if id := (xxh3.Uint128{Hi: binary.BigEndian.Uint64(rest), Lo: binary.BigEndian.Uint64(rest[8:])}); ids[id] {
				delete(ids, id)
			} else {
				kept = append(kept, rest[:idBytes]...)
			}
		}
		if len(kept) < len(e.Value) {
			if err := addAll(d.blocks, spanKey(span), []state.Entry{negated(e), {Time: e.Time, Value: string(kept), Weight: 1}}); err != nil {
				return err
			}
		}
	}
	return nil
}
