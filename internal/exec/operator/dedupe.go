package operator

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/tideline-data/tideline/internal/base/memory"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/state"
)

const (
	// spanShift turns a time into the number of its span, which lasts about a second.
	spanShift = 20
	idBytes   = 16
	// A span's set takes at most this many ids, and one entry holds at most blockIDs of them.
	spanIDs, blockIDs = 1 << 18, 1 << 14
	// What a set takes in memory: for itself, and for each id.
	setBytes, slotBytes = 200, 3 * idBytes
)

// Identity says what makes two records of a source one event.
type Identity struct {
	// Columns are the id, the key and the time.
	Columns []int
	// ID is the id's columns. Dedupe passes every record in which they are all NULL.
	ID   []int
	Time int
}

// Dedupe passes the first record of each event, however long ago that came. Identities
// are kept as hashes of 128 bits.
//
// A repeat has the time of the first, and events come roughly in order. So the ids of each
// short span of time form a set, the few sets in use stay in memory, and they are stored a
// block at a time. An id that comes after its span has left memory is stored by itself
// instead, so that events in no order never read more than a little.
type Dedupe struct {
	id             Identity
	blocks, single *state.Table
	// The sets in memory are in two generations, and the older is dropped when the newer is full.
	newer, older map[int64]*spanSet
	bytes, most  int
	recent       [1 << 9]*spanSet // some of newer, by the low bits of their spans
	unsaved      []*spanSet
	keys         column.KeyBuffer
	keep         []int32
	next         Sink
	// all takes the place of the spans and the tables in a query, and is charged to held.
	all  *idSet
	held *memory.Account
}

// spanSet is the ids that a span's blocks hold, or will.
type spanSet struct {
	idSet
	span int64
	// unsaved is the ids that its blocks lack. It stays empty while stored is not set, when that is all of them.
	unsaved []byte
	stored  bool
	// sealed is set if new ids go to the table of single ones.
	sealed bool
}

// NewDedupe returns a Dedupe that holds about so many bytes of ids.
func NewDedupe(id Identity, tables Tables, bytes int, next Sink) *Dedupe {
	return &Dedupe{id: id, blocks: tables("blocks"), single: tables("single"), newer: map[int64]*spanSet{}, most: bytes / 2, next: next}
}

// NewQueryDedupe returns a Dedupe that keeps every id in memory, and has nothing to Save.
func NewQueryDedupe(id Identity, held *memory.Account, next Sink) *Dedupe {
	return &Dedupe{id: id, all: &idSet{}, held: held, next: next}
}

// Push implements Sink.
func (d *Dedupe) Push(b *column.Batch) error {
	cols, times := b.Pick(d.id.Columns).Cols, b.Cols[d.id.Time].Ints
	id := b.Pick(d.id.ID).Cols
	d.keep = d.keep[:0]
	for row, key := range d.keys.Keys(cols, b.Sel) {
		if !column.AllNull(id, row) {
			if added, err := d.add(times[row]>>spanShift, xxh3.Hash128(key)); err != nil {
				return err
			} else if !added {
				continue
			}
		}
		d.keep = append(d.keep, row)
	}
	if d.all != nil {
		if err := d.held.Set(d.all.count * slotBytes); err != nil {
			return err
		}
	} else if d.bytes > d.most {
		if err := d.Save(); err != nil {
			return err
		}
		d.newer, d.older, d.bytes = map[int64]*spanSet{}, d.newer, 0
		clear(d.recent[:])
	}
	return forward(d.next, b.Where(d.keep))
}

func (d *Dedupe) add(span int64, id xxh3.Uint128) (added bool, err error) {
	if d.all != nil {
		return d.all.add(id), nil
	}
	recent := &d.recent[uint64(span)%uint64(len(d.recent))]
	if *recent == nil || (*recent).span != span {
		if *recent, err = d.set(span); err != nil {
			return false, err
		}
	}
	s := *recent
	if s.sealed {
		if s.has(id) {
			return false, nil
		}
		return d.addSingle(s, id)
	}
	if !s.add(id) {
		return false, nil
	}
	if s.stored {
		if len(s.unsaved) == 0 {
			d.unsaved = append(d.unsaved, s)
		}
		s.unsaved = appendID(s.unsaved, id)
	}
	s.sealed, d.bytes = s.count >= spanIDs, d.bytes+slotBytes
	return true, nil
}

func (d *Dedupe) addSingle(s *spanSet, id xxh3.Uint128) (added bool, err error) {
	key := matchKey(id)
	if known, err := firstEntry(d.single, key, s.span<<spanShift, s.span<<spanShift); err != nil || known.Weight != 0 {
		return false, err
	}
	return true, d.single.Add(key, state.Entry{Time: s.span << spanShift, Weight: 1})
}

func spanKey(span int64) string { return string(binary.BigEndian.AppendUint64(nil, uint64(span))) }

// set returns a span's set. One that is read back from the store is sealed.
func (d *Dedupe) set(span int64) (*spanSet, error) {
	if s := d.newer[span]; s != nil {
		return s, nil
	}
	s := d.older[span]
	if s == nil {
		s = &spanSet{span: span}
		err := each(d.blocks, spanKey(span), span<<spanShift, span<<spanShift, func(e state.Entry) error {
			if len(e.Value)%idBytes != 0 {
				return errDamagedState
			}
			for ids := e.Value; ids != ""; ids = ids[idBytes:] {
				s.add(xxh3.Uint128{Hi: binary.BigEndian.Uint64([]byte(ids[:8])), Lo: binary.BigEndian.Uint64([]byte(ids[8:idBytes]))})
			}
			s.stored, s.sealed = true, true
			return nil
		})
		if err != nil {
			return nil, err
		}
		if !s.stored {
			d.unsaved = append(d.unsaved, s)
		}
	}
	d.newer[span], d.bytes = s, d.bytes+setBytes+slotBytes*s.count
	return s, nil
}

// Save brings its state tables up to date.
func (d *Dedupe) Save() error {
	for _, s := range d.unsaved {
		if !s.stored {
			s.unsaved, s.stored = s.encode(), true
		}
		for ids := s.unsaved; len(ids) > 0; {
			n := min(len(ids), blockIDs*idBytes)
			if err := d.blocks.Add(spanKey(s.span), state.Entry{Time: s.span << spanShift, Value: column.String(ids[:n]), Weight: 1}); err != nil {
				return err
			}
			ids = ids[n:]
		}
		s.unsaved = nil
	}
	clear(d.unsaved)
	d.unsaved = d.unsaved[:0]
	return nil
}
