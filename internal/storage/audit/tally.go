package audit

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/base/slow"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// talliesFolder is the ledger folder that has a folder of tallies for each Layout.ID.
const talliesFolder = "tallies"

// cell is the rows of a table that have one run and day.
type cell struct {
	Run store.Run    `json:"run"`
	Day calendar.Day `json:"day"`
}

func (c cell) key(id string) string {
	return fmt.Sprintf("%s/%s/%d.%d", talliesFolder, id, c.Run, c.Day)
}

// deletedKey is apart from key, since one process may delete from a run while another inserts.
func (c cell) deletedKey(id string) string { return c.key(id) + "-" }

// tally counts a cell's rows. Both numbers only rise. The ledger has each under a key of its own.
type tally struct {
	cell
	Inserted int64 `json:"inserted"`
	Deleted  int64 `json:"deleted,omitempty"`
}

// book puts this process's changes to one table's tallies in order. Others change other
// keys: a run has one writer, and one process at a time deletes from it.
type book struct {
	// Inserts share turn, and a delete has it alone: it must remove just the rows that it counted,
	// and all of those must have been tallied.
	turn slow.Lock

	mu   slow.Lock
	last *tally // the last one written, which the ledger's state may not have yet
}

func (w *Warehouse) book(id string) *book {
	entry, _ := w.books.LoadOrStore(id, new(book))
	return entry.(*book)
}

// amend changes the tally of each cell in counts. It does not wait for the ledger's state
// to show that, since whatever names the rows is written later in the same partition.
func (w *Warehouse) amend(ctx context.Context, id string, counts store.Counts, change func(t *tally, rows int64)) error {
	b := w.book(id)
	b.mu.Lock()
	defer b.mu.Unlock()
	state, err := w.stateWith(ctx, id, b.last)
	if err != nil {
		return err
	}
	var records []store.Record
	for run, days := range counts {
		for day, rows := range days {
			t, _, err := readTally(state, id, cell{run, day})
			if err != nil {
				return err
			}
			before := t
			if change(&t, rows); t.Inserted != before.Inserted {
				records = append(records, ledger.Put(t.key(id), tally{cell: t.cell, Inserted: t.Inserted}))
			} else {
				records = append(records, ledger.Put(t.deletedKey(id), tally{cell: t.cell, Deleted: t.Deleted}))
			}
			b.last = &t
		}
	}
	if len(records) == 0 {
		return nil
	}
	if err := w.log.Append(ctx, records...); err != nil {
		return fmt.Errorf("tally the warehouse's rows: %w", err)
	}
	return nil
}

// stateWith returns a state of the ledger from after last was written.
func (w *Warehouse) stateWith(ctx context.Context, id string, last *tally) (*ledger.State, error) {
	state := w.ledger.State()
	if last == nil {
		return state, nil
	}
	if seen, _, err := readTally(state, id, last.cell); err != nil || seen == *last {
		return state, err
	}
	return w.ledger.Sync(ctx)
}

func readTally(state *ledger.State, id string, c cell) (sum tally, found bool, err error) {
	sum.cell = c
	for _, key := range []string{c.key(id), c.deletedKey(id)} {
		t, err := ledger.Get[tally](state, key)
		if err != nil {
			return sum, false, err
		}
		if t != nil {
			sum.Inserted, sum.Deleted, found = sum.Inserted+t.Inserted, max(sum.Deleted, t.Deleted), true
		}
	}
	return sum, found, nil
}

// daySpans is the days that some segments have of each run.
type daySpans map[store.Run][]calendar.Days

func spansOf(segments []store.Segment) daySpans {
	spans := daySpans{}
	for _, s := range segments {
		spans[s.Run] = append(spans[s.Run], s.Days)
	}
	return spans
}

func (s daySpans) has(c cell) bool {
	return slices.ContainsFunc(s[c.Run], func(days calendar.Days) bool { return days.Has(c.Day) })
}

// expected returns the tallies of the cells that segments touch. A published day that
// has none goes by its publication.
func expected(state *ledger.State, id string, segments []store.Segment) (map[cell]tally, error) {
	cells, err := touched(state, id, segments)
	if err != nil {
		return nil, err
	}
	want := make(map[cell]tally, len(cells))
	for _, c := range cells {
		t, found, err := readTally(state, id, c)
		if err != nil {
			return nil, err
		}
		if found {
			want[c] = t
			continue
		}
		p, err := ledger.Get[catalog.Publication](state, catalog.PublicationKey(c.Day))
		if err != nil {
			return nil, err
		}
		if p != nil && p.Tables[id].Run == c.Run && !p.Tables[id].Expired {
			want[c] = tally{Inserted: p.Tables[id].Rows}
		}
	}
	return want, nil
}

// touched lists cells of segments, among them all that have rows. The cost follows a segment's
// days, and only for one of over a year does it follow the table's history.
func touched(state *ledger.State, id string, segments []store.Segment) ([]cell, error) {
	const mostDays = 366
	var cells []cell
	long := daySpans{}
	for _, s := range segments {
		if int64(s.Days.To)-int64(s.Days.From) > mostDays {
			long[s.Run] = append(long[s.Run], s.Days)
			continue
		}
		for day := s.Days.From; day < s.Days.To; day++ {
			cells = append(cells, cell{s.Run, day})
		}
	}
	if len(long) == 0 {
		return cells, nil
	}
	published, err := ledger.List[catalog.Publication](state, catalog.Publications)
	if err != nil {
		return nil, err
	}
	for _, p := range published {
		if c := (cell{p.Tables[id].Run, p.Day}); long.has(c) {
			cells = append(cells, c)
		}
	}
	tallies, err := ledger.List[tally](state, talliesFolder+"/"+id)
	for _, t := range tallies {
		if long.has(t.cell) {
			cells = append(cells, t.cell)
		}
	}
	return cells, err
}

// findLoss says what a table lacks of the cells that segments touch, or returns "".
func (w *Warehouse) findLoss(ctx context.Context, state *ledger.State, id string, segments []store.Segment) (string, error) {
	if len(segments) == 0 {
		return "", nil
	}
	want, err := expected(state, id, segments)
	if err != nil {
		return "", err
	}
	stored, err := w.Count(ctx, id, slices.Collect(maps.Keys(spansOf(segments))))
	if diag.KindOf(err) == diag.NotFound {
		return "the table " + id + " is gone", nil
	} else if err != nil {
		return "", err
	}
	maps.DeleteFunc(want, func(c cell, t tally) bool { return stored[c.Run][c.Day] >= t.Inserted-t.Deleted })
	if len(want) == 0 {
		return "", nil
	}
	// The rows may have been deleted on purpose since state was read.
	if state, err = w.ledger.Sync(ctx); err != nil {
		return "", err
	}
	latest, err := expected(state, id, segments)
	for c, t := range want {
		if now, rows := latest[c], stored[c.Run][c.Day]; now.Inserted >= t.Inserted && rows < t.Inserted-now.Deleted {
			return fmt.Sprintf("%s has %d of the %d rows that were stored for %s", id, rows, t.Inserted-now.Deleted, c.Day), nil
		}
	}
	return "", err
}
