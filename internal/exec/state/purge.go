package state

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
)

// A row that has been taken back is still in the changelog and the files, beside the add that cancels it.
// A purge sweeps the streams that have such adds, and merges the runs that have either half. Its number
// then goes into the commit record, so every other copy of the store merges its own runs when it gets there.

// tracedBytes bounds the runs with negative rows that a purge reads to find their partners. Beyond it, all runs are merged.
const tracedBytes = 32 << 20

// Purge begins to free the bytes of the rows that have cancelled so far. Changes and Committed do the work, a part at a time.
// A number that is no higher than an earlier one's does nothing.
func (s *Store) Purge(number uint64) error {
	l := &s.log
	if number <= max(l.purges, l.purging) {
		return nil
	}
	l.purging = number
	for _, st := range l.streams {
		if st.cancels && !st.dropped {
			st.sweeping, st.owed = false, true // a sweep under way may have written such rows
		}
	}
	return s.check(s.purgeFiles())
}

// Purged returns the number of the last purge that is complete, in the changelog and in the local files.
func (s *Store) Purged() uint64 { return s.log.savedPurges }

// Purging reports whether a purge is under way.
func (s *Store) Purging() bool { return max(s.log.purges, s.log.purging) > s.log.savedPurges }

// endPurge puts the number of a purge in the commit record, if the changelog needs nothing more for it.
func (l *changelog) endPurge() {
	for _, st := range l.streams {
		if st.freed < st.first || !st.dropped && (st.owed || st.sweeping) {
			return
		}
	}
	l.purges = max(l.purges, l.purging)
}

func (s *Store) purgeFiles() error {
	for _, t := range s.tables {
		if t.mem.cancels || slices.ContainsFunc(t.runs, (*run).hasNegatives) {
			t.unpurged = true
			if err := t.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// filesPurged reports whether a manifest may claim the purges so far.
func (s *Store) filesPurged() bool {
	for _, t := range s.tables {
		if t.unpurged || slices.ContainsFunc(t.merges, func(m *merge) bool { return m.purges }) {
			return false
		}
	}
	return true
}

func (r *run) hasNegatives() bool { return r.size.negativeBytes > 0 }

// mergeCancelled starts to merge the runs that may have rows which cancel. No other merge may be under way.
func (t *Table) mergeCancelled() (err error) {
	t.unpurged = false
	negative := slices.DeleteFunc(slices.Clone(t.runs), func(r *run) bool { return !r.hasNegatives() })
	inputs := slices.Clone(t.runs)
	if total, _ := sumSizes(negative); total.bytes <= tracedBytes {
		inputs, err = t.withPartners(negative)
	}
	if err == nil && len(inputs) > 1 {
		t.startMerge(inputs).purges = true
	}
	return err
}

// withPartners adds to some runs those that may have one of their negative rows.
func (t *Table) withPartners(negative []*run) ([]*run, error) {
	found := slices.Clone(negative)
	var r row
	var partners []*run
	for _, file := range negative {
		rows := &reader{keyRange: everything}
		for rows.addRun(file, nil); len(found) < len(t.runs); {
			ok, err := rows.next(&r)
			if ok && r.Weight < 0 {
				partners, err = t.runsWith(r.hash, r.Time, r.Time, partners[:0])
				found = append(found, slices.DeleteFunc(partners, func(p *run) bool { return slices.Contains(found, p) })...)
			}
			if err != nil {
				return nil, err
			}
			if !ok {
				break
			}
		}
	}
	return found, nil
}

// DiscardUnpurged empties the folder of a store that has not had some purge, unless the store is open.
func DiscardUnpurged(dir string, number uint64) (err error) {
	f, err := lockFolder(dir)
	if errors.Is(err, errInUse) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.unlock()) }()
	if data, err := os.ReadFile(filepath.Join(dir, manifestName)); err == nil {
		if head, _, ok := decodeManifest(data); ok && head.purges >= number {
			return nil
		}
	}
	return errors.Join(f.removeManifest(), f.removeOrphans(nil))
}
