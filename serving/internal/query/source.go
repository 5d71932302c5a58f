package query

import (
	"context"
	"maps"
	"slices"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/operator"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/tableread"
)

// readSource gives a source's archived events, late ones included, as batch would see
// them. The batches have every column of the source; those that q does not use are nil.
func (r reading) readSource(ctx context.Context, q tableread.Query, emit emitFunc) error {
	s := r.project.Source(q.Table.Name)
	held, err := r.holdings(ctx, s.Name)
	if err != nil {
		return err
	}
	r.inputs.note(s.Name, held.Archived, held.Revision.Number, q.Range)
	if r.inputs.moving = true; !s.Versioned { // a dimension may be quiet for days, and is not behind for that
		r.inputs.clock = min(r.inputs.clock, slowest(held.Archived))
	}
	scan := newSourceScan(r, s, q, emit)
	inRange := map[int][]source.File{}
	var groups [][]source.File
	for _, day := range slices.Sorted(maps.Keys(held.Days)) {
		// All records of an event have its time and partition, so a file outside the
		// range has none that matters.
		byPartition := map[int][]source.File{}
		for _, f := range held.Days[day] {
			if !q.Range.Intersect(tableread.Range{From: f.MinTime, To: f.MaxTime + 1}).Empty() {
				byPartition[f.Partition] = append(byPartition[f.Partition], f)
				r.inputs.add(q.Table, day, archived)
			}
		}
		for _, partition := range slices.Sorted(maps.Keys(byPartition)) {
			inRange[partition], groups = byPartition[partition], append(groups, byPartition[partition])
		}
	}
	switch {
	case emit == nil || len(groups) == 0:
		return nil
	case s.ChangeLog():
		return scan.readChanges(ctx, held, inRange)
	}
	if r.top != nil && r.newestFirst {
		slices.Reverse(groups)
	}
	ahead := startReadAhead(ctx, r.helpers, slices.Concat(groups...), scan.scanFile)
	defer ahead.close()
	for _, files := range groups {
		if r.pastTop(files[0].Day) {
			break
		}
		if err := scan.read(ctx, ahead, len(files)); err != nil {
			return err
		}
	}
	return nil
}

// pastTop reports whether no event of a day, or of those that are read after it, can be among the ones that r.top keeps.
func (r reading) pastTop(day calendar.Day) bool {
	if r.top == nil {
		return false
	}
	cutoff, known := r.top.Cutoff()
	if r.newestFirst {
		return known && cutoff.Int >= r.zone.Start(day+1)
	}
	return known && cutoff.Int < r.zone.Start(day)
}

// slowest returns the clock of the slowest partition that has had an event.
func slowest(partitions []source.Position) int64 {
	clock := calendar.Earliest
	for _, p := range partitions {
		if t := p.Clock.Time; t != calendar.Earliest && (clock == calendar.Earliest || t < clock) {
			clock = t
		}
	}
	return clock
}

// sourceScan reads the files of one day and partition at a time.
type sourceScan struct {
	reading
	request  source.Request
	columns  []column.Field // the source's
	places   []int          // of the requested columns, among those
	identity []int          // among the requested columns
	emit     emitFunc
}

func newSourceScan(r reading, s *plan.Source, q tableread.Query, emit emitFunc) *sourceScan {
	scan := &sourceScan{reading: r, request: source.Request{Source: s}, columns: q.Table.Columns, emit: emit}
	want := func(c int) {
		if c >= 0 && !slices.Contains(scan.places, c) {
			scan.places, scan.request.Columns = append(scan.places, c), append(scan.request.Columns, scan.columns[c].Name)
		}
	}
	for _, c := range q.Columns {
		want(c)
	}
	if q.Range != tableread.Always || s.ChangeLog() {
		want(s.Index(s.Time)[0])
	}
	for _, e := range q.Where {
		e.Columns(want)
	}
	identity := s.ID
	if !s.ChangeLog() {
		identity = slices.Concat(s.ID, s.Key, []string{s.Time})
	}
	if len(s.ID) > 0 {
		for _, c := range s.Index(identity...) {
			want(c)
			scan.identity = append(scan.identity, slices.Index(scan.places, c))
		}
	}
	return scan
}

// read gives the next n files, which are all of one day and partition.
func (s *sourceScan) read(ctx context.Context, ahead *readAhead, n int) error {
	if s.identity == nil {
		return ahead.next(ctx, n, s.give)
	}
	held := s.budget.Account("the ids of a day's events")
	defer held.Release()
	id := operator.Identity{Columns: s.identity, ID: s.identity[:len(s.request.Source.ID)], Time: s.identity[len(s.identity)-1]}
	return ahead.next(ctx, n, operator.NewQueryDedupe(id, held, operator.SinkFunc(s.give)).Push)
}

func (s *sourceScan) scanFile(ctx context.Context, f source.File, emit emitFunc) error {
	return s.Archive.Scan(ctx, s.request, f, func(e source.Events) error { return emit(e.Batch) })
}

func (s *sourceScan) give(b *column.Batch) error {
	wide := &column.Batch{Cols: make([]*column.Vector, len(s.columns)), N: b.N, Sel: b.Sel}
	for i, place := range s.places {
		wide.Cols[place] = b.Cols[i]
	}
	return s.emit(wide)
}
