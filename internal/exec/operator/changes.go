package operator

import (
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/state"
)

// changes is a batch of input grouped by key. It reuses its memory from one batch to the next.
type changes struct {
	arena
	batch *column.Batch
	keys  []string // in the order in which they first came
	// slots is a hash table, with the top half of a key's hash above its number plus one. A Go map took a
	// third of a session's time. It is sized by the keys and not the rows, to stay in the CPU's cache.
	slots   []uint64
	groups  []int32 // for each selected row, the number of its key
	ends    []int32 // for each key, where its rows end in rows
	rows    []int32
	entries []state.Entry
	buffer  column.KeyBuffer
}

// group takes the rows of b, with the given key columns.
func (c *changes) group(b *column.Batch, keys []*column.Vector) {
	size := 2 << bits.Len(uint(min(b.Len(), max(len(c.keys), 32))))
	c.slots = slices.Grow(c.slots[:0], size)[:size]
	clear(c.slots)
	c.batch, c.keys, c.groups, c.ends = b, c.keys[:0], c.groups[:0], c.ends[:0]
	for row, key := range c.buffer.Keys(keys, b.Sel) {
		number, added := c.number(column.String(key))
		if added {
			c.keys[number] = c.encode(keys, row)
		}
		c.groups = append(c.groups, number)
		c.ends[number]++
	}
	var start int32
	for i, count := range c.ends {
		c.ends[i], start = start, start+count
	}
	c.rows = slices.Grow(c.rows[:0], b.Len())[:b.Len()]
	for i, number := range c.groups {
		c.rows[c.ends[number]] = b.Sel[i]
		c.ends[number]++
	}
}

var keySeed = maphash.MakeSeed()

// number finds a key, or adds it without a copy.
func (c *changes) number(key string) (number int32, added bool) {
	hash := maphash.String(keySeed, key) >> 32
	for at := hash; ; at++ {
		switch slot := &c.slots[at&uint64(len(c.slots)-1)]; {
		case *slot == 0:
			c.keys, c.ends = append(c.keys, key), append(c.ends, 0)
			if *slot = hash<<32 | uint64(len(c.keys)); 2*len(c.keys) > len(c.slots) {
				c.grow()
			}
			return int32(len(c.keys) - 1), true
		case *slot>>32 == hash && c.keys[uint32(*slot)-1] == key:
			return int32(uint32(*slot) - 1), false
		}
	}
}

func (c *changes) grow() {
	old := c.slots
	c.slots = make([]uint64, 4*len(old))
	for _, slot := range old {
		for at := slot >> 32; slot != 0; at++ {
			if free := &c.slots[at&uint64(len(c.slots)-1)]; *free == 0 {
				*free, slot = slot, 0
			}
		}
	}
}

// prefetch is for a loop over the keys that reads their entries between two times. Every so often it warms the CPU's cache for the next ones.
func (c *changes) prefetch(key int, from, to int64, tables ...*state.Table) {
	if key%probeRows == 0 {
		for _, t := range tables {
			t.Prefetch(c.keys[key:min(key+probeRows, len(c.keys))], from, to)
		}
	}
}

func (c *changes) start(key int) int32 {
	if key == 0 {
		return 0
	}
	return c.ends[key-1]
}

// rowsOf lists the rows of the key with this number.
func (c *changes) rowsOf(key int) []int32 { return c.rows[c.start(key):c.ends[key]] }

// of returns a key's rows as consolidated entries, which are valid until the next call.
func (c *changes) of(key int, v *vectors) []state.Entry {
	c.entries = c.entries[:0]
	for _, row := range c.rowsOf(key) {
		c.entries = append(c.entries, c.entry(v, c.batch, row))
	}
	return consolidate(c.entries)
}

// from returns the rows of the keys from this number on, or nil.
func (c *changes) from(key int) *column.Batch {
	if key >= len(c.keys) {
		return nil
	}
	return c.batch.Where(slices.Sorted(slices.Values(c.rows[c.start(key):])))
}

// revision is an entry with its weights before and after a change, one of which is not zero.
type revision struct {
	state.Entry
	weights [2]int64
}

const before, after = 0, 1

// revise appends to dst the entries of stored and changed, both in order, in order.
func revise(dst []revision, stored, changed []state.Entry) []revision {
	for len(stored)+len(changed) > 0 {
		order := -1
		if len(stored) == 0 {
			order = 1
		} else if len(changed) > 0 {
			order = compareEntries(stored[0], changed[0])
		}
		var r revision
		if order <= 0 {
			r, stored = revision{stored[0], [2]int64{stored[0].Weight, stored[0].Weight}}, stored[1:]
		}
		if order >= 0 {
			r.Entry, changed = changed[0], changed[1:]
			r.weights[after] += r.Weight
		}
		dst = append(dst, r)
	}
	return dst
}
