package task

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/exec/state"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/speed/internal/job"
)

// inForceTable is the state table of the snapshots in force: by dimension and day, as JSON.
const inForceTable = "in-force"

func (t *task) loadInForce() (err error) {
	t.inForce = catalog.InForce{}
	for _, d := range t.spec.Plan.Dimensions {
		failed := t.state.Table(inForceTable).Ascend(d.Name, math.MinInt64, math.MaxInt64, func(e state.Entry) bool {
			var s source.Snapshot
			err = json.Unmarshal([]byte(e.Value), &s)
			t.inForce.Set(d.Name, calendar.Day(e.Time), s)
			return err == nil
		})
		if failed != nil {
			err = failed
		}
		if err != nil {
			return fmt.Errorf("restore the snapshots in force: %w", err)
		}
	}
	return nil
}

func (t *task) snapshot(ctx context.Context, d *plan.Dimension, day calendar.Day) (source.Snapshot, error) {
	return t.orPinned(ctx, d, day, at(t.inForce[d.Name], day))
}

func (t *task) orPinned(ctx context.Context, d *plan.Dimension, day calendar.Day, s *source.Snapshot) (source.Snapshot, error) {
	if s != nil {
		return *s, nil
	}
	return t.env.Dimensions.ForSpeed(ctx, d, day)
}

func at(snapshots map[calendar.Day]source.Snapshot, day calendar.Day) *source.Snapshot {
	if s, ok := snapshots[day]; ok {
		return &s
	}
	return nil
}

// direct returns, in task 0, what the catalog asks of the job that it has not done yet, or nil.
func (t *task) direct(ctx context.Context, seen *ledger.State) (*job.Directive, error) {
	if t.index != 0 || catalog.Directions(seen) <= t.directed {
		return nil, nil
	}
	synced, err := t.env.Ledger.Sync(ctx) // the task's last owner may have seen further than this process
	if err != nil {
		return nil, err
	}
	view, err := catalog.Read(synced)
	if err != nil {
		return nil, err
	}
	request, err := view.CutRequest()
	if err != nil {
		return nil, err
	}
	d := &job.Directive{Request: request.ID}
	if j := view.Jobs[t.spec.ID]; j != nil {
		d.Mute = slices.DeleteFunc(slices.Clone(j.Muted), func(name string) bool { return slices.Contains(t.saved.Muted, name) })
	}
	if d.Switches, err = t.switches(ctx, view); err != nil {
		return nil, err
	}
	if d.Revisions = request.Revisions; t.saved.Directed && len(d.Switches) > 0 && len(d.Revisions) > 0 {
		d.Request, d.Revisions = t.saved.Request, nil // the rows that they change must be written first
	}
	if t.saved.Directed && d.Request == t.saved.Request && len(d.Mute)+len(d.Switches) == 0 {
		t.directed = catalog.Directions(synced)
		return nil, nil
	}
	return d, nil
}

func (t *task) switches(ctx context.Context, view catalog.View) (switches []job.Switch, err error) {
	wanted, err := view.InForce()
	if err != nil {
		return nil, err
	}
	for _, d := range t.spec.Plan.Dimensions {
		if !slices.ContainsFunc(t.spec.Tables, func(table *plan.Table) bool { return slices.Contains(table.Dimensions, d.Name) }) {
			continue
		}
		days := slices.AppendSeq(slices.Collect(maps.Keys(wanted[d.Name])), maps.Keys(t.inForce[d.Name]))
		slices.Sort(days)
		for _, day := range slices.Compact(days) {
			s, from := job.Switch{Dimension: d.Name, Day: day, To: at(wanted[d.Name], day)}, at(t.inForce[d.Name], day)
			if from != nil && s.To != nil && *from == *s.To {
				continue
			}
			if s.Restates, err = t.differ(ctx, d, day, from, s.To); err != nil {
				return nil, err
			}
			switches = append(switches, s)
		}
	}
	return switches, nil
}

// differ reports whether a day's rows may have met another snapshot than the one that comes into force.
func (t *task) differ(ctx context.Context, d *plan.Dimension, day calendar.Day, from, to *source.Snapshot) (bool, error) {
	if !t.saved.Directed {
		return false, nil
	}
	was, err := t.orPinned(ctx, d, day, from)
	if err != nil {
		return false, err
	}
	is, err := t.orPinned(ctx, d, day, to)
	return was != is, err
}

// apply begins a directive's epoch.
func (t *task) apply(d *job.Directive) error {
	t.saved.Directed, t.saved.Request, t.saved.Muted = true, d.Request, append(t.saved.Muted, d.Mute...)
	if t.index == 0 {
		t.saved.Applied = d
	}
	t.saved.Paused = false
	for name, r := range d.Revisions { // a job that began with them all goes on, to overtake the one that it replaces
		t.saved.Paused = t.saved.Paused || t.spec.Revisions[name].Number < r.Number
	}
	t.revise(d.Revisions)
	for _, s := range d.Switches {
		former := at(t.inForce[s.Dimension], s.Day)
		if delete(t.inForce[s.Dimension], s.Day); s.To != nil {
			t.inForce.Set(s.Dimension, s.Day, *s.To)
		}
		err := t.record(s, former, -1)
		if err == nil {
			err = t.record(s, s.To, 1)
		}
		if err == nil && s.Restates {
			err = t.flow.Switch(s.Dimension, s.Day, former)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *task) record(s job.Switch, snapshot *source.Snapshot, weight int64) error {
	if snapshot == nil {
		return nil
	}
	value, err := json.Marshal(snapshot)
	if err != nil {
		return err
	}
	return t.state.Table(inForceTable).Add(s.Dimension, state.Entry{Time: int64(s.Day), Value: string(value), Weight: weight})
}
