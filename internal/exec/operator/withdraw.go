package operator

import (
	"slices"

	"github.com/tideline-data/tideline/internal/data/column"
)

// withdrawn reports whether a batch takes back rows of an input that, by the plan, never does. A step that keeps only a
// summary of such an input cannot take a row out of it, and so forgets the row's key. The caller must withdraw
// all rows of that key, and have them worked off before it adds any.
func withdrawn(b *column.Batch) bool { return b.Len() > 0 && b.Retracts(b.Sel[0]) }

// withdraw takes back all sessions of the keys of b.
func (s *sessionGroups) withdraw(b *column.Batch) (err error) {
	for _, key := range s.keys {
		s.stored, err = readRange(s.stored[:0], s.table, key, minTime, maxTime)
		for i := 0; err == nil && i < len(s.stored); i++ {
			err = s.carry(key, s.stored[i])
		}
		if err != nil {
			return err
		}
	}
	// The rows are grouped only to take back the reports of those that failed.
	rows := &column.Batch{Cols: slices.Concat(b.Cols, s.added[:]), N: b.N, Sel: b.Sel}
	if err := s.grouper.Push(rows, &s.failed); err != nil {
		return err
	}
	if _, err := s.report.sift(inverse(rows), nil, &s.failed); err != nil {
		return err
	}
	if err := s.grouper.Drain(false, func(*column.Batch) error { return nil }); err != nil {
		return err
	}
	s.carried.SelectAll(s.carried.N)
	if err := s.difference.Subtract(withoutNumber(s.carried)); err != nil {
		return err
	}
	return s.difference.Drain(false, s.next.Push)
}
