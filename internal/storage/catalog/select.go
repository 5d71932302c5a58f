package catalog

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// Served is one day of a Selection.
type Served struct {
	Day   calendar.Day
	Layer Layer
	// Missing is set if the layer had rows for the day and no longer has.
	Missing bool
	// Exact is set for a published day that takes corrections, and Corrected if rows of
	// speed's count in it. Ignored is set if some do not, because it is a closed book.
	Exact, Corrected, Ignored bool
	// Mixed is set if the day's snapshots were switched for a publication that has not come, and
	// rows that came since may have been looked up in the other ones.
	Mixed bool
}

// Selection is the stored rows that answer for a table.
type Selection struct {
	Segments []store.Segment
	// Days lists, oldest first, the days that are published or have speed rows.
	Days []Served
}

// Select finds the rows of a stored table of the live release.
func (v View) Select(t *plan.Table, layer Layer, days calendar.Days) (Selection, error) {
	if err := v.Live.checkAnswers(); err != nil {
		return Selection{}, err
	}
	s := selector{View: v, table: t, job: v.Live.Feeds[t.Name]}
	candidates, err := s.days()
	for i := 0; err == nil && i < len(candidates); i++ {
		if days.Has(candidates[i]) {
			err = s.add(layer, candidates[i])
		}
	}
	s.join()
	return s.Selection, err
}

// Serve says how the merged layer serves one day of a stored table. Its Layer is empty if neither layer has the day.
func (v View) Serve(t *plan.Table, day calendar.Day) (Served, error) {
	s := selector{View: v, table: t, job: v.Live.Feeds[t.Name]}
	if err := s.add(Merged, day); err != nil || len(s.Days) == 0 {
		return Served{Day: day}, err
	}
	return s.Days[0], nil
}

// SpeedBetween finds a day's speed rows of a stored table with a Seq from one up to another.
func (v View) SpeedBetween(t *plan.Table, day calendar.Day, from, to int64) (Selection, error) {
	s := selector{View: v, table: t, job: v.Live.Feeds[t.Name]}
	record, err := s.speedDay(day)
	if record == nil {
		return Selection{}, err
	}
	s.Days = []Served{{Day: day, Layer: Speed, Missing: record.Removed || record.RemovedBelow > from}}
	err = s.addSpeed(day, record, from, to)
	return s.Selection, err
}

// AllSpeed finds all visible speed rows of a stored table, whether or not a layer serves them.
func (v View) AllSpeed(t *plan.Table) (all Selection, err error) {
	days, err := (&selector{View: v, table: t, job: v.Live.Feeds[t.Name]}).days()
	for i := 0; err == nil && i < len(days); i++ {
		var one Selection
		one, err = v.SpeedBetween(t, days[i], 0, math.MaxInt64)
		all.Days, all.Segments = append(all.Days, one.Days...), append(all.Segments, one.Segments...)
	}
	all.join()
	return all, err
}

// SpeedCut returns the point at which speed's own answer for a published day ends: where its
// snapshots were first switched, if t has any, and else the publication's Cut. It is nil if
// the table's job has made neither.
func (v View) SpeedCut(t *plan.Table, day calendar.Day) (*Cut, error) {
	s := selector{View: v, table: t, job: v.Live.Feeds[t.Name]}
	part, err := s.published(day)
	if part == nil {
		return nil, err
	}
	if switched, err := s.switched(day); switched != nil || err != nil {
		return switched, err
	}
	return s.ownCut(part), nil
}

// selector adds days of one table to a Selection.
type selector struct {
	View
	Selection
	table *plan.Table
	job   string
}

// days lists, in order, those that either layer may have.
func (s *selector) days() ([]calendar.Day, error) {
	published, err := ledger.List[Publication](s.State, Publications)
	if err != nil {
		return nil, err
	}
	days := map[calendar.Day]bool{}
	for _, p := range published {
		days[p.Day] = true
	}
	records, err := ledger.List[SpeedDay](s.State, SpeedDays(s.job, s.table.Layout.ID))
	for name := range records {
		day, err := calendar.ParseDay(name)
		if err != nil {
			return nil, diag.New(diag.Corrupt, "speed days of %s: %w", s.table.Layout.ID, err)
		}
		days[day] = true
	}
	return slices.Sorted(maps.Keys(days)), err
}

func (s *selector) published(day calendar.Day) (*Published, error) {
	p, err := s.Publication(day)
	if p == nil {
		return nil, err
	}
	if part, ok := p.Tables[s.table.Layout.ID]; ok {
		return &part, nil
	}
	return nil, nil
}

// speedDay returns a day's record. No rows count as removed that a Restatement stands in for.
func (s *selector) speedDay(day calendar.Day) (*SpeedDay, error) {
	record, restated, err := s.SpeedDay(s.job, s.table.Layout.ID, day)
	if restated != nil {
		record = new(*record)
		record.RemovedBelow = 0
	}
	return record, err
}

// switched returns where the job first switched a snapshot of the day, if the table has any.
// If the day has been restated since, that has taken the place of the rows from before.
func (s *selector) switched(day calendar.Day) (*Cut, error) {
	if len(s.table.Dimensions) == 0 {
		return nil, nil
	}
	first, err := ledger.Get[Cut](s.State, FirstCutKey(s.job, day))
	if first == nil {
		return nil, err
	}
	_, restated, err := s.SpeedDay(s.job, s.table.Layout.ID, day)
	if restated != nil && restated.Cut.After > first.After {
		return restated.Cut, nil
	}
	return first, err
}

func (s *selector) ownCut(part *Published) *Cut {
	if part.Cut != nil && part.Cut.Job == s.job {
		return part.Cut
	}
	return nil
}

func (s *selector) add(layer Layer, day calendar.Day) error {
	part, err := s.published(day)
	if err != nil {
		return err
	}
	record, err := s.speedDay(day)
	switch {
	case err != nil:
		return err
	case part != nil && layer != Speed:
		return s.addPublished(layer, day, part, cmp.Or(record, &SpeedDay{}))
	case record == nil || layer == Batch:
		return nil
	}
	// After a switch of snapshots, a table that does not restate its lookups has rows of both.
	switched, err := s.switched(day)
	if err != nil {
		return err
	}
	s.Days = append(s.Days, Served{Day: day, Layer: Speed, Missing: record.Removed || record.RemovedBelow > 0, Mixed: part == nil && s.mixes(switched, record)})
	if part != nil && switched != nil {
		return s.addSpeed(day, record, 0, switched.Before)
	}
	return s.addSpeed(day, record, 0, math.MaxInt64)
}

// addPublished adds batch's rows and, for the merged layer, speed's after the cut.
func (s *selector) addPublished(layer Layer, day calendar.Day, part *Published, record *SpeedDay) (err error) {
	served := Served{Day: day, Layer: Batch, Missing: part.Warehouse != s.Live.Warehouse || part.Expired}
	rows := []store.Segment{{Run: part.Run, Days: only(day), ToSeq: math.MaxInt64}}
	var from, to int64 = 0, math.MaxInt64
	switch cut := s.ownCut(part); {
	case layer == Batch || record.Removed:
	case cut != nil:
		served.Exact, served.Corrected, served.Ignored = true, record.Touched >= cut.After, record.Closed >= cut.After
		if from = cut.After; served.Ignored {
			to = record.Closed
		}
	default:
		var switched *Cut
		if switched, err = s.switched(day); err == nil {
			served.Exact, err = s.standsIn(part, record, switched)
		}
		if served.Exact {
			served.Corrected, served.Mixed, rows = true, s.mixes(switched, record), nil
		}
	}
	s.Days, s.Segments = append(s.Days, served), append(s.Segments, rows...)
	if err != nil || !served.Corrected {
		return err
	}
	return s.addSpeed(day, record, from, to)
}

// standsIn reports whether the job's own rows serve a day that was published without a cut of the job. They
// do if they are whole, were computed with the publication's snapshots, and have all that it has.
func (s *selector) standsIn(part *Published, record *SpeedDay, switched *Cut) (bool, error) {
	if j := s.Jobs[s.job]; j == nil || j.Version != JobVersion || record.Closed > 0 || record.RemovedBelow > 0 {
		return false, nil
	}
	if switched != nil && switched.Request <= part.Request && !s.Live.Plan.Restates(s.table) {
		return false, nil
	}
	progress, err := s.Progress(s.job)
	return err == nil && progress.Holds(s.Live.Plan, s.table, part), err
}

func (s *selector) mixes(switched *Cut, record *SpeedDay) bool {
	return switched != nil && record.Touched >= switched.After && !s.Live.Plan.Restates(s.table)
}

func (s *selector) addSpeed(day calendar.Day, record *SpeedDay, from, to int64) error {
	_, restated, err := s.SpeedDay(s.job, s.table.Layout.ID, day)
	if err != nil {
		return err
	}
	if restated != nil && from < restated.Cut.After {
		s.Segments, from = append(s.Segments, store.Segment{Run: restated.Run, Days: only(day), ToSeq: math.MaxInt64}), restated.Cut.After
	}
	progress, err := s.Progress(s.job)
	s.Segments = append(s.Segments, progress.Segments(day, *record, from, to)...)
	return err
}

// Segments lists the visible speed rows of a day with a Seq from one up to another.
func (p *Progress) Segments(day calendar.Day, record SpeedDay, from, to int64) []store.Segment {
	if from = max(from, record.RemovedBelow); record.Removed || from >= to {
		return nil
	}
	var segments []store.Segment
	if record.Compacted != 0 && from < record.Below {
		segments = append(segments, store.Segment{Run: record.Compacted, Days: only(day), FromSeq: from, ToSeq: to})
	}
	for i, r := range p.Runs {
		if from, to := max(from, r.From, record.Below), min(to, p.End(i)); from < to {
			segments = append(segments, store.Segment{Run: r.Run, Days: only(day), FromSeq: from, ToSeq: to})
		}
	}
	return segments
}

// End returns the Seq below which the rows of Runs[i] count.
func (p *Progress) End(i int) int64 {
	switch {
	case p.Runs[i].To != 0:
		return p.Runs[i].To
	case i+1 < len(p.Runs):
		return p.Runs[i+1].From
	}
	return p.Offset
}

func only(day calendar.Day) calendar.Days { return calendar.Days{From: day, To: day + 1} }

// join makes one segment of those that differ only in having adjoining days.
func (s *Selection) join() {
	kin := func(a, b store.Segment) int {
		return cmp.Or(cmp.Compare(a.Run, b.Run), cmp.Compare(a.FromSeq, b.FromSeq), cmp.Compare(a.ToSeq, b.ToSeq))
	}
	slices.SortFunc(s.Segments, func(a, b store.Segment) int { return cmp.Or(kin(a, b), cmp.Compare(a.Days.From, b.Days.From)) })
	joined := s.Segments[:0]
	for _, next := range s.Segments {
		if n := len(joined) - 1; n >= 0 && kin(joined[n], next) == 0 && joined[n].Days.To == next.Days.From {
			joined[n].Days.To = next.Days.To
		} else {
			joined = append(joined, next)
		}
	}
	s.Segments = joined
}
