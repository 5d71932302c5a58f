package state

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"slices"
)

// The changelog is a compacted topic. Each table writes a stream of numbered records
// to it, and each transaction ends with a commit record, always under the same key.
//
//	key of a commit record   version
//	key of a table's record  version, table id, sequence number
//	its value                flags, rows
//
// Most records are deltas: adds, as they came. Once a stream is much larger than its
// table, a sweep also writes the table's rows in order, as images, a part with each
// commit. When it ends, all records from before its start get tombstones. So a table
// that only grows is written once, and no commit has to write a whole table.
const logVersion = 1

// The flags of a table's record.
const (
	flagImage      = 1 << iota
	flagSweepStart // the first record of a sweep
	flagSweepEnd   // its last
	flagContinued  // the rows go on in the next record
	knownFlags     = 1<<iota - 1
)

// The flags of a stream in a commit record.
const (
	isDropped = 1 << iota
	onlyGrown
)

const (
	maxRecordBytes = 511 << 10
	// recordOverhead is about what a record costs the log besides its value.
	recordOverhead = 100
	// maxTombstones bounds those of one table in one transaction.
	maxTombstones = 4096
)

// limits says how often the changelog and the local files are brought up to date.
type limits struct {
	// sweepSlack is by how much a stream may exceed twice its table.
	sweepSlack int64
	// sweepStep is the least that a sweep writes with a commit.
	sweepStep int
	// purgeStep takes its place during a purge, in which one table is swept at a time.
	purgeStep int
	// saveBytes, or a fiftieth of the state if that is more, is written to the changelog between saves.
	saveBytes int64
}

var defaultLimits = limits{sweepSlack: 4 << 20, sweepStep: 1 << 20, purgeStep: 6 << 20, saveBytes: 1 << 20}

// changelog is what a store knows about its changelog.
type changelog struct {
	identity   uint64 // tells this changelog from an earlier one in the same place
	commits    uint64
	nextID     uint64
	checkpoint []byte
	streams    map[uint64]*stream
	// purging is the number of the last purge that was asked for, purges of the last that the changelog has had,
	// and savedPurges of the last that the local files have too.
	purging, purges, savedPurges uint64

	dirty    bool  // the commit record has changed
	inFlight bool  // Changes gave records, and Committed has not been called
	offset   int64 // from which the local files need the changelog
	unsaved  int64 // bytes of changelog since they were saved
	// nextOffset, if marked, is the offset for the save that the next commit will make.
	nextOffset int64
	marked     bool
	restore    restore
}

// stream is a table's part of the changelog. It outlasts a dropped table until all its records have tombstones.
type stream struct {
	streamState
	table *Table
	// cursor is the last row that the sweep under way has written, encoded.
	cursor []byte
	// owed is set while a purge waits for a sweep to start.
	owed bool
	mode restoreMode
	// partial holds continued records, during a restore.
	partial []byte
}

// streamState is the part of a stream that is in the commit record.
type streamState struct {
	id                uint64
	name              string
	dropped, sweeping bool
	// cancels is set if an add since the last sweep began may have had a negative weight.
	cancels bool
	// Records before freed have tombstones, and those from first to next are needed.
	freed, first, next uint64
	sweepStart         uint64
	// The bytes of the needed records; of those since the last sweep began; and of its images.
	bytes, sweepBytes, imageBytes int64
}

func (s *Store) newStream(id uint64) *stream {
	st := &stream{streamState: streamState{id: id}}
	st.table = &Table{store: s, stream: st, mem: new(memtable)}
	s.log.streams[id] = st
	return st
}

func (l *changelog) sorted() []*stream {
	return slices.SortedFunc(maps.Values(l.streams), func(a, b *stream) int { return cmp.Compare(a.id, b.id) })
}

// startLogging takes all that the tables hold to be in the changelog.
func (s *Store) startLogging() {
	s.logging = true
	for _, st := range s.log.streams {
		st.table.logged = st.table.mem.end()
	}
}

// SetCheckpoint sets the caller's own small record, which is committed and restored with the tables.
func (s *Store) SetCheckpoint(checkpoint []byte) {
	if !bytes.Equal(checkpoint, s.log.checkpoint) {
		s.log.checkpoint, s.log.dirty = bytes.Clone(checkpoint), true
	}
}

// Checkpoint returns the record that was last set or restored, or nil.
func (s *Store) Checkpoint() []byte { return s.log.checkpoint }

// PendingBytes is the size of the adds that wait in memory for Changes. It is at least 1 if
// Changes has anything to give, which may be upkeep of the changelog when nothing was added.
func (s *Store) PendingBytes() (n int) {
	if !s.logging {
		return 0
	}
	upkeep := s.log.dirty || s.log.marked || s.Purging()
	var buffer [8][]byte
	for _, st := range s.log.streams {
		t := st.table
		n += totalLen(t.unlogged) + totalLen(t.mem.since(t.logged, buffer[:0]))
		upkeep = upkeep || st.sweeping && !st.dropped || st.freed < st.first
	}
	if upkeep {
		return max(n, 1)
	}
	return n
}

func totalLen(pieces [][]byte) (n int) {
	for _, piece := range pieces {
		n += len(piece)
	}
	return n
}

// Changes gives the records for the next transaction, in order and of at most 512 KiB each.
// A nil value is a tombstone. The caller owns the bytes. Call Committed if the
// transaction succeeds; otherwise the store must be closed.
func (s *Store) Changes(emit func(key, value []byte)) error {
	l := &s.log
	if l.inFlight {
		return errors.New("the state's last changes were not committed")
	}
	if s.PendingBytes() == 0 {
		return nil
	}
	l.inFlight, l.dirty = true, false
	counted := func(key, value []byte) {
		l.unsaved += int64(len(value) + recordOverhead)
		emit(key, value)
	}
	unspent := s.limits.purgeStep
	for _, st := range l.sorted() {
		var purgeStep int
		if l.purging > l.purges && !st.dropped && (st.owed || st.sweeping) {
			purgeStep, unspent = unspent, 0
		}
		if err := st.changes(s.limits, purgeStep, counted); err != nil {
			return s.check(err)
		}
		if st.dropped && st.freed == st.first {
			delete(l.streams, st.id)
		}
	}
	l.endPurge()
	l.commits++
	counted([]byte{logVersion}, l.appendCommit(nil))
	return nil
}

func (st *stream) changes(limits limits, purgeStep int, emit func(key, value []byte)) error {
	if t := st.table; !st.dropped {
		pieces := t.mem.since(t.logged, t.unlogged)
		t.unlogged, t.logged = nil, t.mem.end()
		step := max(limits.sweepStep, purgeStep, 2*totalLen(pieces))
		for len(pieces) > 0 {
			n, size := 1, len(pieces[0])
			for ; n < len(pieces) && size+len(pieces[n]) <= maxRecordBytes; n++ {
				size += len(pieces[n])
			}
			st.write(0, bytes.Join(append([][]byte{{0}}, pieces[:n]...), nil), emit)
			pieces = pieces[n:]
		}
		// The last test keeps a low estimate of the table's size from causing sweep after sweep.
		if st.sweeping || purgeStep > 0 || st.bytes > 2*t.Bytes()+limits.sweepSlack && st.bytes > st.imageBytes+st.imageBytes/2 {
			if err := st.sweep(step, emit); err != nil {
				return err
			}
		}
	}
	for end := min(st.first, st.freed+maxTombstones); st.freed < end; st.freed++ {
		emit(st.key(st.freed), nil)
	}
	return nil
}

func (st *stream) key(sequence uint64) []byte {
	return appendNumbers([]byte{logVersion}, st.id, sequence)
}

// write emits value, which is a spare byte and then rows, as one record if it fits.
func (st *stream) write(flags byte, value []byte, emit func(key, value []byte)) {
	for len(value) > 1+maxRecordBytes {
		st.write(flags&^flagSweepEnd|flagContinued, bytes.Clone(value[:1+maxRecordBytes]), emit)
		flags, value = flags&^flagSweepStart, value[maxRecordBytes:]
	}
	value[0] = flags
	size := int64(len(value) + recordOverhead)
	st.bytes += size
	st.sweepBytes += size
	if flags&flagImage != 0 {
		st.imageBytes += size
	}
	emit(st.key(st.next), value)
	st.next++
}

// after returns the span of the rows that the sweep has yet to write.
func (st *stream) after() keyRange {
	s, last := everything, new(row)
	if last.decode(st.cursor) > 0 {
		last.hash = hashKey(last.key)
		s.from, s.after = last.position(), last
	}
	return s
}

// sweep writes the next images, of about step bytes.
func (st *stream) sweep(step int, emit func(key, value []byte)) error {
	flags := byte(flagImage)
	if !st.sweeping {
		flags |= flagSweepStart
		st.sweeping, st.sweepStart, st.sweepBytes, st.imageBytes, st.cursor = true, st.next, 0, 0, nil
		st.cancels, st.owed = false, false
	}
	rows := st.table.readAll(st.after())
	var r row
	for value := []byte{0}; ; {
		ok, err := rows.next(&r)
		if err != nil {
			return err
		}
		if !ok {
			st.write(flags|flagSweepEnd, value, emit)
			st.sweeping, st.first, st.bytes, st.cursor = false, st.sweepStart, st.sweepBytes, nil
			return nil
		}
		start := len(value)
		value = appendRow(value, r.key, r.Entry)
		if len(value) < min(step, maxRecordBytes/2) {
			continue
		}
		st.cursor, step = bytes.Clone(value[start:]), step-len(value)
		st.write(flags, value, emit)
		if step <= 0 {
			return nil
		}
		flags, value = flagImage, make([]byte, 1, min(step, maxRecordBytes/2)+blockBytes)
	}
}

// Committed says that the records of the last call of Changes are in the changelog. Now
// and then it saves the local files, and calls end for the changelog's end offset.
//
// That offset is used only by the next commit, whose success shows that no other
// writer had taken over when it was read. It may be too low, since Apply skips
// what the store already has.
func (s *Store) Committed(end func() (int64, error)) error {
	l := &s.log
	committed := l.inFlight
	l.inFlight = false
	if err := s.Tidy(); err != nil || !committed {
		return err
	}
	if l.marked {
		if l.dirty || s.hasUnlogged() {
			return nil
		}
		l.marked = false
		return s.save(l.nextOffset, l.commits)
	}
	if !s.saveDue() {
		return nil
	}
	offset, err := end()
	l.nextOffset, l.marked = offset, err == nil
	return err
}

// Tidy merges runs, and gives memory back. Committed does that too.
func (s *Store) Tidy() error {
	for _, st := range s.log.streams {
		if err := st.table.compact(); err != nil {
			return s.check(err)
		}
	}
	return s.check(s.freeMemory())
}

func (s *Store) saveDue() bool {
	return s.log.unsaved >= max(s.limits.saveBytes, s.Bytes()/50) || s.log.purges > s.log.savedPurges
}

func (s *Store) hasUnlogged() bool {
	for _, t := range s.tables {
		if len(t.unlogged) > 0 || t.logged != t.mem.end() {
			return true
		}
	}
	return false
}

// commit is a decoded commit record.
type commit struct {
	identity, number, nextID uint64
	purges                   uint64 // left out while it is 0
	checkpoint               []byte
	streams                  []streamState
}

func (l *changelog) appendCommit(b []byte) []byte {
	b = appendBytes(appendNumbers(b, l.identity, l.commits, l.nextID), l.checkpoint)
	b = appendNumbers(b, uint64(len(l.streams)))
	for _, st := range l.sorted() {
		b = appendBytes(appendNumbers(b, st.id), []byte(st.name))
		b = appendNumbers(b, bit(st.dropped)*isDropped|bit(!st.cancels)*onlyGrown, bit(st.sweeping), st.freed, st.first, st.next, st.sweepStart,
			uint64(st.bytes), uint64(st.sweepBytes), uint64(st.imageBytes))
	}
	if l.purges > 0 {
		b = appendNumbers(b, l.purges)
	}
	return b
}

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

func decodeCommit(b []byte) (c commit, ok bool) {
	d := decoder{rest: b}
	c = commit{identity: d.number(), number: d.number(), nextID: d.number(), checkpoint: append([]byte(nil), d.bytes()...)}
	for range d.count() {
		id, name, flags := d.number(), string(d.bytes()), d.number()
		st := streamState{
			id: id, name: name, dropped: flags&isDropped != 0, cancels: flags&onlyGrown == 0, sweeping: d.number() != 0,
			freed: d.number(), first: d.number(), next: d.number(), sweepStart: d.number(),
			bytes: d.signed(), sweepBytes: d.signed(), imageBytes: d.signed(),
		}
		if d.failed || st.id >= c.nextID {
			return c, false
		}
		c.streams = append(c.streams, st)
	}
	if len(d.rest) > 0 {
		c.purges = d.number()
	}
	return c, d.done()
}
