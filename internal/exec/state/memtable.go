package state

import (
	"math/bits"
	"unsafe"
)

const (
	chunkBits = 18 // the arena's chunks grow to 256 KiB; a larger row has one to itself
	pageNodes = 128
	// queueRows is how many rows are indexed together, so that their cache misses overlap.
	queueRows = 32
)

// memtable holds a table's newest rows, with no pointer for each.
//
// The arena has every add in order of arrival, which makes it the source of the
// changelog too. Its bytes never change. A hash table finds the rows that share
// the top half of a hash, and they form a treap, so a hot key costs O(log n).
type memtable struct {
	chunks [][]byte
	queue  []queuedRow
	// A slot is 0, or the top half of a hash above its treap's root plus one.
	slots  []uint64
	filled int
	shift  uint8
	pages  []*[pageNodes]node
	nodes  uint32 // the last in use; node 0 stands for none

	cancels bool // whether an add has had a negative weight
	memory  int
	size    sizes
	touched uint64 // keeps loads that only warm the cache from being optimised away
}

// sizes measures the rows whose weight is not zero.
type sizes struct{ rows, bytes, negativeBytes int64 }

func (s *sizes) count(rows, bytes, weight int64) {
	s.rows += rows
	s.bytes += rows * bytes
	if weight < 0 {
		s.negativeBytes += rows * bytes
	}
}

type node struct {
	time, weight int64
	hash         uint32 // the bottom half
	at           uint32 // chunk and offset in the arena
	child        [2]uint32
}

type queuedRow struct {
	row
	at   uint32
	size int64
}

// arenaMark is a place between two rows of the arena.
type arenaMark struct{ chunk, offset int }

func (m *memtable) add(hash uint64, key string, e Entry) {
	last, need := len(m.chunks)-1, len(key)+len(e.Value)+rowOverhead
	if last < 0 || cap(m.chunks[last])-len(m.chunks[last]) < need || len(m.chunks[last]) >= 1<<chunkBits {
		last++
		size := max(need, 512<<min(last, chunkBits-9))
		m.chunks = append(m.chunks, make([]byte, 0, size))
		m.memory += size
	}
	start := len(m.chunks[last])
	chunk := appendRow(m.chunks[last], key, e)
	m.chunks[last] = chunk
	text := view(chunk[len(chunk)-len(key)-len(e.Value):])
	m.queue = append(m.queue, queuedRow{
		row: row{hash, text[:len(key)], Entry{e.Time, text[len(key):], e.Weight}},
		at:  uint32(last<<chunkBits | start), size: int64(len(chunk) - start),
	})
	if len(m.queue) == queueRows {
		m.index()
	}
}

func (m *memtable) end() arenaMark {
	if len(m.chunks) == 0 {
		return arenaMark{}
	}
	return arenaMark{len(m.chunks) - 1, len(m.chunks[len(m.chunks)-1])}
}

// since appends the arena's bytes after a mark, in pieces of whole rows.
func (m *memtable) since(mark arenaMark, pieces [][]byte) [][]byte {
	for _, chunk := range m.chunks[mark.chunk:] {
		if len(chunk) > mark.offset {
			pieces = append(pieces, chunk[mark.offset:])
		}
		mark.offset = 0
	}
	return pieces
}

// index enters the queued rows. Every read needs it first.
func (m *memtable) index() {
	if len(m.queue) == 0 {
		return
	}
	for 2*(m.filled+len(m.queue)) > len(m.slots) {
		m.grow()
	}
	var touched uint64
	for i := range m.queue {
		touched += m.slots[m.firstSlot(m.queue[i].hash)]
	}
	m.touched = touched
	for i := range m.queue {
		q := &m.queue[i]
		slot, root := m.slot(q.hash), uint32(0)
		if *slot == 0 {
			m.filled++
		} else {
			root = uint32(*slot) - 1
		}
		*slot = q.hash>>32<<32 | uint64(m.insert(root, q)+1)
	}
	m.queue = m.queue[:0]
}

// firstSlot scrambles the hash, because a restore adds rows in its order.
func (m *memtable) firstSlot(hash uint64) uint32 { return uint32(hash>>32) * 0x9E3779B1 >> m.shift }

func (m *memtable) slot(hash uint64) *uint64 {
	for i := m.firstSlot(hash); ; i = (i + 1) & uint32(len(m.slots)-1) {
		if slot := &m.slots[i]; *slot == 0 || *slot>>32 == hash>>32 {
			return slot
		}
	}
}

// find returns the slot of a hash, or 0 if it has no rows.
func (m *memtable) find(hash uint64) uint64 {
	if m.filled == 0 {
		return 0
	}
	if slot := *m.slot(hash); uint32(slot) > 1 {
		return slot
	}
	return 0
}

func (m *memtable) grow() {
	old := m.slots
	m.slots = make([]uint64, max(64, 2*len(old)))
	clear(m.slots) // a fresh page that is read before it is written faults twice
	m.shift = uint8(32 - bits.TrailingZeros(uint(len(m.slots))))
	m.memory += 8 * (len(m.slots) - len(old))
	for _, slot := range old {
		if slot != 0 {
			*m.slot(slot) = slot
		}
	}
}

func (m *memtable) node(i uint32) *node { return &m.pages[i/pageNodes][i%pageNodes] }

func (m *memtable) root(slot uint64) *node { return m.node(uint32(slot) - 1) }

// prefetch loads the slots of up to 64 hashes, and their first rows.
func (m *memtable) prefetch(hashes []uint64) (touched uint64) {
	for _, hash := range hashes {
		touched += m.slots[m.firstSlot(hash)]
	}
	var buffer [64]uint64
	found := buffer[:0]
	for _, hash := range hashes {
		if slot := m.find(hash); slot != 0 {
			found = append(found, slot)
		}
	}
	return touched + m.prefetchRows(found)
}

// prefetchRows loads some slots' first rows side by side, since each is a cache miss or three.
func (m *memtable) prefetchRows(slots []uint64) (touched uint64) {
	for _, slot := range slots {
		touched += uint64(m.root(slot).at)
	}
	for _, slot := range slots {
		b := m.encoded(m.root(slot))
		touched += uint64(b[0] + b[min(len(b)-1, 56)])
	}
	return touched
}

func (m *memtable) encoded(n *node) []byte {
	return m.chunks[n.at>>chunkBits][n.at&(1<<chunkBits-1):]
}

// read fills r from a node under a slot or hash.
func (m *memtable) read(slot uint64, n *node, r *row) {
	r.decode(m.encoded(n))
	r.hash, r.Weight = slot>>32<<32|uint64(n.hash), n.weight
}

// compare orders a row against a node in its treap.
func (m *memtable) compare(r *row, n *node) int {
	switch at := (position{r.hash>>32<<32 | uint64(n.hash), n.time}); {
	case at.less(r.position()):
		return 1
	case at != r.position():
		return -1
	}
	var other row
	m.read(r.hash, n, &other)
	return r.compare(&other)
}

func priority(node uint32) uint32 {
	node *= 0x9E3779B1
	return (node ^ node>>15) * 0x85EBCA6B
}

// insert adds a row's weight to a treap, and returns its new root.
func (m *memtable) insert(root uint32, q *queuedRow) uint32 {
	if root == 0 {
		return m.newNode(q)
	}
	n, side := m.node(root), 0
	switch order := m.compare(&q.row, n); {
	case order > 0:
		side = 1
	case order == 0:
		var first row // its weight may have been of another length
		size := int64(first.decode(m.encoded(n)))
		m.size.count(-1, size, n.weight)
		if n.weight += q.Weight; n.weight == 0 {
			return m.join(n.child[0], n.child[1])
		}
		m.size.count(1, size, n.weight)
		return root
	}
	child := m.insert(n.child[side], q)
	if child == 0 || priority(child) < priority(root) {
		n.child[side] = child
		return root
	}
	c := m.node(child)
	n.child[side], c.child[1-side] = c.child[1-side], root
	return child
}

func (m *memtable) newNode(q *queuedRow) uint32 {
	m.nodes++
	if int(m.nodes/pageNodes) == len(m.pages) {
		m.pages = append(m.pages, new([pageNodes]node))
		m.memory += pageNodes * int(unsafe.Sizeof(node{}))
	}
	*m.node(m.nodes) = node{time: q.Time, weight: q.Weight, hash: uint32(q.hash), at: q.at}
	m.size.count(1, q.size, q.Weight)
	return m.nodes
}

// join makes one treap of two, of which left has the earlier rows.
func (m *memtable) join(left, right uint32) uint32 {
	switch {
	case left == 0 || right == 0:
		return left | right
	case priority(left) > priority(right):
		n := m.node(left)
		n.child[1] = m.join(n.child[1], right)
		return left
	}
	n := m.node(right)
	n.child[0] = m.join(left, n.child[0])
	return right
}

// sortedSlots lists the slots that have rows, from that of a hash on, by radix sort.
func (m *memtable) sortedSlots(from uint64) []uint64 {
	slots := make([]uint64, 0, m.filled)
	for _, slot := range m.slots {
		if uint32(slot) > 1 && slot>>32 >= from>>32 {
			slots = append(slots, slot)
		}
	}
	spare := make([]uint64, len(slots))
	for shift := 32; shift < 64; shift += 8 {
		var starts [256]int
		for _, slot := range slots {
			starts[byte(slot>>shift)]++
		}
		at := 0
		for digit, n := range starts {
			starts[digit], at = at, at+n
		}
		for _, slot := range slots {
			spare[starts[byte(slot>>shift)]] = slot
			starts[byte(slot>>shift)]++
		}
		slots, spare = spare, slots
	}
	return slots
}

// memCursor reads a span from the treaps of some slots.
type memCursor struct {
	table    *memtable
	keyRange *keyRange
	slots    []uint64 // those not begun
	slot     uint64
	path     []uint32 // the nodes to come back to
	warm     int      // how many of slots are in the CPU's cache
}

func (c *memCursor) next(r *row) (bool, error) {
	for len(c.path) == 0 {
		if len(c.slots) == 0 {
			return false, nil
		}
		if c.warm == 0 && len(c.slots) > 1 {
			c.warm = min(len(c.slots), 64)
			c.table.touched = c.table.prefetchRows(c.slots[:c.warm])
		}
		c.slot, c.slots, c.warm = c.slots[0], c.slots[1:], max(c.warm-1, 0)
		c.descend(uint32(c.slot) - 1)
	}
	n := c.table.node(c.path[len(c.path)-1])
	c.path = c.path[:len(c.path)-1]
	if c.keyRange.reverse {
		c.descend(n.child[0])
	} else {
		c.descend(n.child[1])
	}
	c.table.read(c.slot, n, r)
	return true, nil
}

// descend goes to the first row of a subtree that is in the span.
func (c *memCursor) descend(i uint32) {
	for s := c.keyRange; i != 0; {
		n := c.table.node(i)
		switch at := (position{c.slot>>32<<32 | uint64(n.hash), n.time}); {
		case at.less(s.from) || s.after != nil && at == s.from && c.table.compare(s.after, n) >= 0:
			i = n.child[1]
		case s.to.less(at):
			i = n.child[0]
		case s.reverse:
			c.path, i = append(c.path, i), n.child[1]
		default:
			c.path, i = append(c.path, i), n.child[0]
		}
	}
}
