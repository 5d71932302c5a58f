package inputs

import (
	"context"
	"maps"
	"slices"

	"github.com/tideline-data/tideline/batchlayer/internal/engine"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/base/slow"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// Choices remembers the snapshots that were looked up. It is safe for concurrent use.
type Choices struct {
	inForce   catalog.InForce
	otherwise engine.Chooser
	mu        slow.Lock
	chosen    catalog.InForce
}

// NewChoices returns Choices that ask otherwise, once, about a day that inForce lacks.
func NewChoices(inForce catalog.InForce, otherwise engine.Chooser) *Choices {
	return &Choices{inForce: inForce, otherwise: otherwise, chosen: catalog.InForce{}}
}

// Choose is an engine.Chooser.
func (c *Choices) Choose(ctx context.Context, d *plan.Dimension, day calendar.Day) (_ source.Snapshot, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	snapshot, ok := c.chosen[d.Name][day]
	if ok {
		return snapshot, nil
	}
	if snapshot, ok = c.inForce[d.Name][day]; !ok {
		snapshot, err = c.otherwise(ctx, d, day)
	}
	if err == nil {
		c.chosen.Set(d.Name, day, snapshot)
	}
	return snapshot, err
}

// Chosen returns what Choose has answered. It is for when that is no longer called.
func (c *Choices) Chosen() catalog.InForce { return c.chosen }

const (
	// switchesFolder has the Switches of each day that has had any, under its date.
	switchesFolder = "batch/switches"
	// A day that fails again and again keeps this many of its first switches, and of its last.
	keptSwitches = 32
)

// Switches is the history of a day's snapshots in force, oldest first.
type Switches []Switch

// Switch is what a CutRequest put in force for a day, by dimension. Any other has its pinned snapshot.
type Switch struct {
	Request   int64                      `json:"request"`
	Snapshots map[string]source.Snapshot `json:"snapshots,omitempty"`
}

func switchesKey(day calendar.Day) string { return switchesFolder + "/" + day.String() }

// SwitchesOf returns a day's history.
func SwitchesOf(v catalog.View, day calendar.Day) (Switches, error) {
	history, err := ledger.Get[Switches](v.State, switchesKey(day))
	if history == nil {
		return nil, err
	}
	return *history, nil
}

// At returns the switch that held once a request was in force. It is zero if there was none.
func (s Switches) At(request int64) Switch {
	for _, at := range slices.Backward(s) {
		if at.Request <= request {
			return at
		}
	}
	return Switch{}
}

func allSwitches(v catalog.View) (map[calendar.Day]Switches, error) {
	byName, err := ledger.List[Switches](v.State, switchesFolder)
	all := make(map[calendar.Day]Switches, len(byName))
	for name, history := range byName {
		day, err := calendar.ParseDay(name)
		if err != nil {
			return nil, diag.New(diag.Corrupt, "the history of snapshots: %w", err)
		}
		all[day] = *history
	}
	return all, err
}

// InForceAt returns the snapshots that were in force with a request, and the last request
// up to that one which switched any.
func InForceAt(v catalog.View, request int64) (inForce catalog.InForce, since int64, err error) {
	if inForce, err = v.InForce(); err != nil {
		return nil, 0, err
	}
	all, err := allSwitches(v)
	for day, history := range all {
		for _, days := range inForce {
			delete(days, day)
		}
		at := history.At(request)
		for dimension, s := range at.Snapshots {
			inForce.Set(dimension, day, s)
		}
		since = max(since, at.Request)
	}
	return inForce, since, err
}

// RecordSwitches returns the records that note what next switches, when it replaces v's request.
func RecordSwitches(v catalog.View, next catalog.CutRequest) (records []store.Record, err error) {
	standing, err := v.CutRequest()
	if err != nil {
		return nil, err
	}
	for _, day := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(standing.Days, next.Days)))) {
		published, err := v.Publication(day)
		if err != nil {
			return nil, err
		}
		was, is := inForceOn(day, published, standing.Snapshots), inForceOn(day, published, next.Snapshots)
		if maps.Equal(was, is) {
			continue
		}
		history, err := SwitchesOf(v, day)
		if err != nil {
			return nil, err
		}
		if history = slices.Clone(history); len(history) == 0 && len(was) > 0 {
			history = Switches{{Snapshots: was}} // as an earlier release published it
		} else if len(history) >= 2*keptSwitches {
			history = slices.Delete(history, keptSwitches, keptSwitches+1)
		}
		records = append(records, ledger.Put(switchesKey(day), append(history, Switch{Request: next.ID, Snapshots: is})))
	}
	return records, nil
}

func inForceOn(day calendar.Day, published *catalog.Publication, requested catalog.InForce) map[string]source.Snapshot {
	snapshots := map[string]source.Snapshot{}
	if published != nil {
		maps.Copy(snapshots, published.InForce())
	}
	for dimension, days := range requested {
		if s, ok := days[day]; ok {
			snapshots[dimension] = s
		}
	}
	return snapshots
}
