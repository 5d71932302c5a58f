package operator

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"slices"
	"strings"

	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/state"
	"github.com/tideline-data/tideline/internal/sql/usercode"
)

// processCheckpointRows is the least number of a key's events between two checkpoints.
var processCheckpointRows = 32

// maxTimers bounds the timers that fire with no event between them, since one may set itself for ever.
const maxTimers = 100_000

// processRun is one pass of a processor over a key's events.
type processRun struct {
	*process
	state  usercode.State
	timers []timer // in the order in which they fire
	now    int64
	weight int64 // of what it emits
}

type timer struct {
	Name  string
	Due   int64
	Cause state.Entry
}

// processCheckpoint is a run just after an event. Its entry has the next instant as its time.
type processCheckpoint struct {
	State  string
	Timers []timer
}

func (p *process) resume(start state.Entry, weight int64) (*processRun, error) {
	var saved processCheckpoint
	if start.Weight != 0 && gob.NewDecoder(strings.NewReader(start.Value)).Decode(&saved) != nil {
		return nil, errDamagedState
	}
	s, err := p.processor.Start(saved.State)
	if err != nil {
		return nil, fmt.Errorf("read the state of %s, which needs a new version if its type has changed: %w", p.spec.Name, err)
	}
	return &processRun{process: p, state: s, timers: saved.Timers, weight: weight}, nil
}

// checkpoint stores the run, unless the processor's state cannot be saved. The next change then starts earlier.
func (r *processRun) checkpoint(key string) error {
	saved, ok := r.state.Save()
	if !ok {
		return nil
	}
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(processCheckpoint{saved, r.timers}); err != nil {
		return err
	}
	return r.checkpoints.Add(key, state.Entry{Time: r.now + 1, Value: encoded.String(), Weight: 1})
}

func (r *processRun) event(e state.Entry, values []column.Value) {
	r.fireBefore(e.Time)
	r.now = e.Time
	effects, err := r.state.OnEvent(r.now, values)
	r.apply(e, effects, err)
}

func (r *processRun) fireBefore(time int64) {
	for fired := 0; len(r.timers) > 0 && r.timers[0].Due < time; fired++ {
		t := r.timers[0]
		r.timers, r.now = r.timers[1:], t.Due
		if fired >= maxTimers {
			r.apply(t.Cause, usercode.Effects{}, fmt.Errorf("over %d timers have fired since the last event", maxTimers))
			continue
		}
		effects, err := r.state.OnTimer(r.now, t.Name)
		r.apply(t.Cause, effects, err)
	}
}

func (r *processRun) apply(cause state.Entry, effects usercode.Effects, failure error) {
	if failure != nil {
		r.failures.add(cause, r.weight, column.Value{Text: failure.Error()})
	}
	for _, row := range effects.Rows {
		r.emitted.add(cause, r.weight, row...)
	}
	for _, set := range effects.Timers {
		r.timers = slices.DeleteFunc(r.timers, func(t timer) bool { return t.Name == set.Name })
		if set.Cancel {
			continue
		}
		t, at := timer{set.Name, max(set.Due, r.now), cause}, len(r.timers)
		for at > 0 && r.timers[at-1].Due > t.Due {
			at--
		}
		r.timers = slices.Insert(r.timers, at, t)
	}
}
