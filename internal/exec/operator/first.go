package operator

import (
	"encoding/binary"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/state"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// first gives the first rows of each key and bucket, and takes one back before it gives
// another in its place. It keeps only the best rows so far, unless its input retracts.
//
// An entry's value is the row's sort key, the row, and the length of the former in 4 bytes.
type first struct {
	changes
	scratch []byte
	node    *plan.Node
	zone    *calendar.Zone
	rows    *state.Table
	out     *output
	buckets *column.Vector

	was, is   []state.Entry
	revisions []revision
}

// NewFirst returns the operator of a First.
func NewFirst(n *plan.Node, zone *calendar.Zone, tables Tables, next Sink) Stateful {
	return &first{node: n, zone: zone, rows: tables("rows"), out: newOutput(n.Fields, next), buckets: column.NewVector(column.TimestampType, 0)}
}

// Apply implements Stateful.
func (f *first) Apply(_ int, b *column.Batch) (*column.Batch, error) {
	keys := b.Pick(f.node.First.Keys).Cols
	if bucket := f.node.First.Bucket; bucket != (calendar.Bucket{}) {
		f.buckets.Resize(b.N)
		for _, row := range b.Sel {
			f.buckets.Ints[row] = bucket.Floor(f.zone, b.Cols[f.node.Inputs[0].Time].Ints[row])
		}
		keys = append(keys, f.buckets)
	}
	f.group(b, keys)
	for i, key := range f.keys {
		f.entries = f.entries[:0]
		for _, row := range f.rowsOf(i) {
			f.entries = append(f.entries, state.Entry{Value: f.ranked(b, row), Weight: weight(b.Retracts(row))})
		}
		if err := f.change(key, consolidate(f.entries)); err != nil {
			return nil, err
		}
	}
	return nil, f.out.finish()
}

func (f *first) ranked(b *column.Batch, row int32) string {
	f.scratch = f.scratch[:0]
	for _, o := range f.node.First.Order {
		f.scratch = append(f.scratch, byte(boolean(b.Cols[o.Column].Nulls[row] != o.NullsFirst)))
		start := len(f.scratch)
		f.scratch = column.AppendKey(f.scratch, b.Cols[o.Column:o.Column+1], row)
		for i := start; o.Descending && i < len(f.scratch); i++ {
			f.scratch[i] = ^f.scratch[i]
		}
	}
	rank := len(f.scratch)
	f.scratch = binary.BigEndian.AppendUint32(column.AppendKey(f.scratch, b.Cols, row), uint32(rank))
	return string(f.scratch)
}

func (f *first) change(key string, changed []state.Entry) (err error) {
	if f.was, err = f.leaders(f.was[:0], key); err != nil || len(changed) == 0 {
		return err
	}
	if !f.node.Inputs[0].Retracts {
		changed = f.admitted(changed)
	}
	if err := addAll(f.rows, key, changed); err != nil || len(changed) == 0 {
		return err
	}
	if f.is, err = f.leaders(f.is[:0], key); err != nil {
		return err
	}
	for _, e := range f.was {
		f.is = append(f.is, negated(e))
	}
	differences := consolidate(f.is)
	for _, sign := range [...]int64{-1, 1} {
		for _, e := range differences {
			if err := f.give(e, sign*max(sign*e.Weight, 0)); err != nil {
				return err
			}
		}
	}
	return nil
}

// leaders appends the entries of the rows that a key gives, each with the weight that it has among those.
func (f *first) leaders(dst []state.Entry, key string) ([]state.Entry, error) {
	room := 1 + f.node.First.More
	err := f.rows.Ascend(key, 0, 0, func(e state.Entry) bool {
		e.Weight = min(e.Weight, room)
		dst, room = append(dst, e), room-e.Weight
		return room > 0
	})
	return dst, err
}

// admitted returns the changes that leave only the leaders of f.was and some new rows.
func (f *first) admitted(added []state.Entry) []state.Entry {
	room := 1 + f.node.First.More
	if added[0].Weight < 0 { // the key is withdrawn
		room, added = 0, nil
	}
	f.revisions = revise(f.revisions[:0], f.was, added[:min(int64(len(added)), room)])
	f.is = f.is[:0]
	for _, r := range f.revisions {
		kept := min(r.weights[after], room)
		if room, r.Weight = room-kept, kept-r.weights[before]; r.Weight != 0 {
			f.is = append(f.is, r.Entry)
		}
	}
	return f.is
}

func (f *first) give(e state.Entry, weight int64) error {
	return f.out.give(weight, func() error {
		end := len(e.Value) - 4
		if end < 0 {
			return errDamagedState
		}
		return readRow(e.Value[min(int(binary.BigEndian.Uint32([]byte(e.Value[end:]))), end):end], f.out.Cols)
	})
}
