package state

import (
	"context"
	"errors"
)

const (
	// maxMemtableBytes bounds how long a flush holds up the store's goroutine.
	maxMemtableBytes = 64 << 20
	// reviewProbes is how many looks into runs may pass before merges are considered again.
	reviewProbes = 1 << 16
)

var errVisiting = errors.New("a state table was changed while it was being read")

// Table is ordered by key, time and value.
type Table struct {
	store   *Store
	stream  *stream
	mem     *memtable
	charged int // of the memtable's memory, to the store's account
	runs    []*run
	visits  int
	compaction

	// unlogged has the adds of earlier memtables that Changes has not given yet.
	unlogged [][]byte
	logged   arenaMark
	saved    savedMemtable
}

// Add adds weight to an entry. It copies key and value.
func (t *Table) Add(key string, e Entry) error {
	if t.visits > 0 {
		return errVisiting
	}
	if e.Weight == 0 {
		return nil
	}
	if e.Weight < 0 {
		t.stream.cancels, t.mem.cancels = true, true
	}
	t.mem.add(hashKey(key), key, e)
	if t.mem.memory == t.charged {
		return nil
	}
	t.store.memory.add(t.mem.memory - t.charged)
	t.charged = t.mem.memory
	if t.charged >= maxMemtableBytes {
		return t.store.check(t.flush())
	}
	return t.store.check(t.store.freeMemory())
}

// flush writes the memtable out as a run.
func (t *Table) flush() error {
	if t.mem.index(); t.mem.size.rows > 0 {
		rows := &memCursor{table: t.mem, keyRange: &everything, slots: t.mem.sortedSlots(0)}
		r, err := writeRun(context.Background(), t.store.folder, rows)
		if err != nil {
			return err
		}
		t.runs = append(t.runs, r)
	}
	if t.store.logging {
		t.unlogged = t.mem.since(t.logged, t.unlogged)
	}
	t.resetMemtable()
	return t.compact()
}

func (t *Table) resetMemtable() {
	t.store.memory.add(-t.charged)
	t.mem, t.charged, t.logged, t.saved = new(memtable), 0, arenaMark{}, savedMemtable{}
}

// clear removes all entries.
func (t *Table) clear() error {
	err := t.stopMerges()
	for _, r := range t.runs {
		err = errors.Join(err, t.discard(r))
	}
	t.runs, t.unlogged = nil, nil
	t.resetMemtable()
	return err
}

func (t *Table) discard(r *run) error {
	r.evict(&t.store.memory)
	return errors.Join(r.file.Close(), t.store.folder.release(r.id))
}

// Prefetch says that these keys are about to be read, between two times. It changes no result.
// It loads their slots, first rows and filters side by side, where each read would wait for its own.
func (t *Table) Prefetch(keys []string, from, to int64) {
	m := t.mem
	m.index()
	var buffer [64]uint64
	var touched uint64
	for len(keys) > 0 {
		hashes := buffer[:min(len(keys), len(buffer))]
		for i := range hashes {
			hashes[i] = hashKey(keys[i])
		}
		keys = keys[len(hashes):]
		if m.filled > 0 {
			touched += m.prefetch(hashes)
		}
		for _, r := range t.runs {
			if r.overlaps(from, to) {
				touched += r.prefetch(hashes)
			}
		}
	}
	m.touched = touched
}

func (r *run) prefetch(hashes []uint64) (touched uint64) {
	var words [64]*byte
	n := 0
	for _, hash := range hashes {
		if i := r.sectionOf(hash); i >= 0 && r.summaries[i].filter != nil {
			word, _ := filterWord(r.summaries[i].filter, hash)
			words[n] = &word[0]
			n++
		}
	}
	for _, word := range words[:n] {
		touched += uint64(*word)
	}
	return touched
}

// Ascend calls visit with a key's entries whose times lie from one to another, both
// included, by time and then value, until it returns false. It sees all that was added
// before, and takes little memory however many entries there are. visit may read any
// table, and add to the others.
func (t *Table) Ascend(key string, from, to int64, visit func(Entry) bool) error {
	return t.read(key, from, to, false, visit)
}

// Descend is Ascend in the opposite order.
func (t *Table) Descend(key string, from, to int64, visit func(Entry) bool) error {
	return t.read(key, from, to, true, visit)
}

func (t *Table) read(key string, from, to int64, reverse bool, visit func(Entry) bool) error {
	s, hash := t.store, hashKey(key)
	t.mem.index()
	slot, held := t.mem.find(hash), s.memory.used
	var buffer [8]*run
	runs, err := t.runsWith(hash, from, to, buffer[:0])
	switch {
	case err != nil || slot == 0 && len(runs) == 0:
	case len(runs) == 0 && t.mem.root(slot).child == [2]uint32{}:
		t.visitOnly(slot, key, from, to, visit)
	default:
		r := s.takeReader()
		r.reset(keyRange{from: position{hash, from}, to: position{hash, to}, reverse: reverse})
		if slot != 0 {
			r.slot[0] = slot
			r.addMemtable(t.mem, r.slot[:])
		}
		for _, file := range runs {
			r.addRun(file, &s.memory)
		}
		err = t.visit(r, key, visit)
	}
	if err == nil && s.memory.used > held {
		err = s.freeMemory()
	}
	if err == nil && t.probes >= reviewProbes {
		err = t.compact()
	}
	return s.check(err)
}

// Each calls visit with every key and entry, which are on loan, in no order. visit may add to other tables.
func (t *Table) Each(visit func(key string, e Entry)) error {
	rows := t.readAll(everything)
	t.visits++
	defer func() { t.visits-- }()
	for r := new(row); ; visit(r.key, r.Entry) {
		if ok, err := rows.next(r); !ok {
			return t.store.check(err)
		}
	}
}

func (t *Table) readAll(within keyRange) *reader {
	rows := &reader{keyRange: within}
	t.mem.index()
	rows.addMemtable(t.mem, t.mem.sortedSlots(within.from.hash))
	for _, r := range t.runs {
		rows.addRun(r, nil)
	}
	return rows
}

// runsWith appends the runs that may have a hash between two times.
func (t *Table) runsWith(hash uint64, from, to int64, runs []*run) ([]*run, error) {
	for _, r := range t.runs {
		if !r.overlaps(from, to) {
			continue
		}
		r.probes++
		t.probes++
		i := r.sectionOf(hash)
		if i < 0 {
			continue
		}
		sum, err := r.cachedSummary(i, &t.store.memory)
		if err != nil {
			return nil, err
		}
		if sum.mayHave(hash) {
			r.probes += blockProbes
			runs = append(runs, r)
		}
	}
	return runs, nil
}

func (s *Store) takeReader() *reader {
	if len(s.readers) == 0 {
		return new(reader)
	}
	r := s.readers[len(s.readers)-1]
	s.readers = s.readers[:len(s.readers)-1]
	return r
}

// visitOnly reads a slot that has one row, as most have, without a reader.
func (t *Table) visitOnly(slot uint64, key string, from, to int64, visit func(Entry) bool) {
	n := t.mem.root(slot)
	if n.time < from || n.time > to {
		return
	}
	var found row
	if t.mem.read(slot, n, &found); found.key == key {
		t.visits++
		visit(found.Entry)
		t.visits--
	}
}

func (t *Table) visit(r *reader, key string, visit func(Entry) bool) error {
	t.visits++
	defer func() {
		t.visits--
		t.cancelled += r.cancelled
		t.probes += r.cancelled
		r.release()
		t.store.readers = append(t.store.readers, r)
	}()
	for found := &r.found; ; {
		if ok, err := r.next(found); !ok {
			return err
		}
		if found.key != key {
			continue
		}
		if r.borrowed {
			found.Value = t.store.keep(found.Value)
		}
		if !visit(found.Entry) {
			return nil
		}
	}
}

// keep copies a value to bytes that never change.
func (s *Store) keep(value string) string {
	if cap(s.values)-len(s.values) < len(value) {
		s.values = make([]byte, 0, max(len(value), 16<<10))
	}
	s.values = append(s.values, value...)
	return view(s.values[len(s.values)-len(value):])
}

// Bytes estimates the size of the table's entries. It takes each negative
// weight outside the largest run to cancel an entry.
func (t *Table) Bytes() int64 {
	t.mem.index()
	total, largest := sumSizes(t.runs)
	negative := total.negativeBytes - largest.negativeBytes + t.mem.size.negativeBytes
	return max(total.bytes+t.mem.size.bytes-2*negative, 0)
}
