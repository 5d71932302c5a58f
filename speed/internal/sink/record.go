package sink

import (
	"slices"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
	"github.com/tideline-data/tideline/speed/internal/job"
)

// record adds an epoch to the progress, and returns the other ledger entries that go with that. The caller holds mu.
func (s *sink) record(e *epoch) (entries []store.Record, err error) {
	view, err := catalog.Read(s.env.Ledger.State())
	if err != nil {
		return nil, err
	}
	directed := slices.ContainsFunc(e.reports, func(r job.Report) bool { return r.Applied != nil })
	for at, added := range e.amounts {
		changed, err := s.recordRows(view, at, e.from, directed)
		if err != nil {
			return nil, err
		}
		if changed {
			entries = append(entries, s.dayEntry(at.table, at.day))
		}
		d := at.table.days[at.day]
		d.amount, s.progress.Changed[at.table.Layout.ID] = amount{d.inserts + added.inserts, d.bytes + added.bytes}, e.to
	}
	var applied *job.Directive
	for _, r := range e.reports {
		s.progress.Tasks[r.Task] = r.Progress
		for name, n := range r.Rows {
			s.progress.Rows[name] += n
		}
		for name, failures := range r.Failures {
			s.progress.Failures[name] = s.progress.Failures[name].Add(failures)
		}
		entries = append(entries, s.recordOutdated(r.Outdated, e.to)...)
		entries = append(entries, s.recordRetracted(r.Retracted)...)
		if r.Applied != nil {
			applied = r.Applied
		}
	}
	if s.progress.Offset, s.progress.Position = e.to, e.position; applied == nil {
		return entries, nil
	}
	cuts, err := s.recordCut(view, e, applied)
	return append(entries, cuts...), err
}

// recordOutdated returns the entries that say which days' rows below a Seq lack a removal.
func (s *sink) recordOutdated(tables map[string][]calendar.Day, below int64) (entries []store.Record) {
	for name, days := range tables {
		for i, t := 0, s.tables[name]; t != nil && i < len(days); i++ {
			if t.days[days[i]] == nil {
				t.days[days[i]] = &day{}
			}
			if d := t.days[days[i]]; d.Outdated < below {
				d.Outdated = below
				entries = append(entries, s.dayEntry(t, days[i]))
			}
		}
	}
	return entries
}

// recordRetracted returns the entries of the days that are no longer plain.
func (s *sink) recordRetracted(tables map[string][]calendar.Day) (entries []store.Record) {
	for name, days := range tables {
		for i, t := 0, s.tables[name]; t != nil && i < len(days); i++ {
			d := t.days[days[i]]
			if d == nil { // its rows have all cancelled
				continue
			}
			if d.retractions++; d.Plain {
				d.Plain = false
				entries = append(entries, s.dayEntry(t, days[i]))
			}
		}
	}
	return entries
}

// recordRows notes that a day has rows with a Seq, and reports whether its record has changed.
func (s *sink) recordRows(view catalog.View, at tableDay, seq int64, directed bool) (bool, error) {
	d, known := at.table.days[at.day]
	if !known {
		d = &day{SpeedDay: catalog.SpeedDay{Plain: at.table.Layout.Retracts}}
		at.table.days[at.day] = d
	}
	was := d.SpeedDay
	if !known || directed || s.cut != nil && d.Touched < s.cut.After {
		d.Touched = seq
	}
	if at.day < view.Live.Plan.OpenFrom(s.env.Now().UnixMicro()) {
		p, err := view.Publication(at.day)
		if err != nil {
			return false, err
		}
		if p != nil {
			part, published := p.Tables[at.table.Layout.ID]
			if published && (d.Closed == 0 || part.Cut != nil && part.Cut.Job == s.spec.ID && d.Closed < part.Cut.After) {
				d.Closed = seq
			}
		}
	}
	return !known || d.SpeedDay != was, nil
}

// recordCut returns the entries that say where the job applied a directive.
func (s *sink) recordCut(view catalog.View, e *epoch, d *job.Directive) (entries []store.Record, err error) {
	cut := &catalog.Cut{Job: s.spec.ID, Request: d.Request, Before: e.from, After: e.to, Sources: s.progress.Offsets()}
	for _, change := range d.Switches {
		if !change.Restates || s.switched[change.Day] {
			continue
		}
		key := catalog.FirstCutKey(s.spec.ID, change.Day)
		first, err := ledger.Get[catalog.Cut](view.State, key)
		if err != nil {
			return nil, err
		}
		if s.switched[change.Day] = true; first == nil {
			entries = append(entries, ledger.Put(key, cut))
		}
	}
	for _, table := range d.Mute {
		entries = append(entries, ledger.Put(catalog.MutedKey(s.spec.ID, table), cut.Sources))
	}
	if s.cut == nil || s.cut.Request != d.Request {
		s.cut, entries = cut, append(entries, ledger.Put(catalog.CutKey(s.spec.ID), cut))
	}
	return entries, nil
}
