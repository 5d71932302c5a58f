package state

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

// ErrStale says that the local files do not belong to the changelog as it is now.
var ErrStale = errors.New("the local state does not match the changelog")

var errMalformed = errors.New("a record of the state's changelog is malformed")

// restoreMode says how a table takes the records of its stream.
//
// Tombstones play no part, so it does not matter if compaction has removed them.
// Records go missing only from before a finished sweep. A table that finds a gap
// can therefore start again from the next sweep that it meets.
type restoreMode uint8

const (
	// following has had every record, so it takes the deltas and needs no images.
	following restoreMode = iota
	// waiting has met a gap, and is empty until a sweep starts.
	waiting
	// rebuilding takes the images, and those deltas that later images will not include.
	rebuilding
)

// restore is the progress of a store through its changelog.
type restore struct {
	local bool // it began from local files
	// The changelog must have a commit numbered expect or higher; seen is the last.
	expect, seen uint64
	foreign      bool // it had a commit of another identity
	unfinished   bool // records have come since the last commit record
}

// Offset is where in the changelog to begin with Apply. It is 0 if there were no local files.
func (s *Store) Offset() int64 { return s.log.offset }

// Apply takes the next committed record of the changelog. It keeps neither slice.
func (s *Store) Apply(key, value []byte) error {
	l := &s.log
	switch {
	case l.dirty:
		return errors.New("the state was used before it was restored")
	case len(key) == 0:
		return errMalformed
	case key[0] != logVersion:
		return fmt.Errorf("the state's changelog has format %d, and this release reads only format %d", key[0], logVersion)
	case value == nil || l.restore.foreign:
		return nil
	}
	s.logging = false
	l.unsaved += int64(len(value) + recordOverhead)
	if len(key) == 1 {
		return s.check(s.applyCommit(value))
	}
	d := decoder{rest: key[1:]}
	id, sequence := d.number(), d.number()
	if !d.done() || len(value) == 0 || value[0]&^knownFlags != 0 {
		return errMalformed
	}
	l.restore.unfinished = true
	st := l.streams[id]
	if st == nil && id >= l.nextID {
		st = s.newStream(id)
	}
	if st == nil || st.dropped || sequence < st.next {
		return nil
	}
	return s.check(st.apply(sequence, value[0], value[1:]))
}

func (st *stream) restart(mode restoreMode) error {
	st.mode, st.cursor, st.partial = mode, nil, nil
	return st.table.clear()
}

func (st *stream) apply(sequence uint64, flags byte, rows []byte) error {
	if sequence > st.next {
		if err := st.restart(waiting); err != nil {
			return err
		}
	}
	st.next = sequence + 1
	if flags&flagSweepStart != 0 && st.mode != following {
		if err := st.restart(rebuilding); err != nil {
			return err
		}
	}
	if st.mode == waiting {
		return nil
	}
	if flags&flagContinued != 0 || st.partial != nil {
		st.partial = append(st.partial, rows...)
		if flags&flagContinued != 0 {
			return nil
		}
		rows, st.partial = st.partial, nil
	}
	if flags&flagImage != 0 {
		return st.applyImage(flags, rows)
	}
	swept := st.after().after
	return eachRow(rows, func(r *row, _ []byte) error {
		if st.mode == rebuilding {
			if r.hash = hashKey(r.key); swept == nil || r.compare(swept) > 0 {
				return nil
			}
		}
		return st.table.Add(r.key, r.Entry)
	})
}

func (st *stream) applyImage(flags byte, rows []byte) error {
	var last []byte
	err := eachRow(rows, func(r *row, encoded []byte) error {
		if last = encoded; st.mode == following {
			return nil
		}
		return st.table.Add(r.key, r.Entry)
	})
	st.cursor = bytes.Clone(last)
	if flags&flagSweepEnd != 0 {
		st.mode, st.cursor = following, nil
	}
	return err
}

func eachRow(rows []byte, visit func(r *row, encoded []byte) error) error {
	var r row
	for len(rows) > 0 {
		n := r.decode(rows)
		if n == 0 {
			return errMalformed
		}
		if err := visit(&r, rows[:n]); err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}

func (s *Store) applyCommit(value []byte) error {
	l := &s.log
	c, ok := decodeCommit(value)
	if !ok {
		return errMalformed
	}
	if l.commits > 0 && c.identity != l.identity {
		l.restore.foreign = true
		return nil
	}
	l.restore.seen, l.restore.unfinished = c.number, false
	if c.number <= l.commits {
		return nil
	}
	purged := c.purges > l.purges
	if err := s.adopt(c); err != nil || !purged {
		return err
	}
	return s.purgeFiles()
}

// adopt makes the store's tables those of a commit record.
func (s *Store) adopt(c commit) (err error) {
	l := &s.log
	l.identity, l.commits, l.nextID, l.checkpoint, l.purges = c.identity, c.number, c.nextID, c.checkpoint, c.purges
	for id, st := range l.streams {
		if !slices.ContainsFunc(c.streams, func(listed streamState) bool { return listed.id == id }) {
			err = errors.Join(err, st.table.clear())
			delete(l.streams, id)
		}
	}
	clear(s.tables)
	for _, listed := range c.streams {
		st := l.streams[listed.id]
		if st == nil {
			st = s.newStream(listed.id)
		}
		if listed.dropped || listed.next != st.next {
			err = errors.Join(err, st.restart(waiting))
		}
		if st.streamState = listed; !st.dropped {
			s.tables[st.name] = st.table
		}
	}
	return err
}

// WithinCommit reports whether the records applied so far end in the middle of a transaction.
func (s *Store) WithinCommit() bool { return s.log.restore.unfinished }

// Restored says that the changelog has been applied up to its end. If it returns ErrStale,
// the store has emptied itself: apply the changelog again, from its start.
func (s *Store) Restored(end int64) error {
	l := &s.log
	whole := !l.restore.foreign && !l.restore.unfinished && l.restore.seen >= l.restore.expect && end >= l.offset
	for _, t := range s.tables {
		whole = whole && t.stream.mode == following
	}
	if !whole && l.restore.local {
		if err := s.reset(); err != nil {
			return err
		}
		return ErrStale
	}
	if !whole {
		return errors.New("the state's changelog has lost records")
	}
	if !s.logging {
		s.startLogging()
	}
	if !s.saveDue() || l.dirty || s.hasUnlogged() {
		return nil
	}
	return s.save(end, 0)
}
