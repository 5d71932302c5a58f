package task

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/flow"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/speed/internal/job"
)

// mend is how far a task is in the epochs that bring its state to new revisions of some sources, one for each pass.
type mend struct {
	Sources []string `json:"sources"`
	// Purged names those whose tables another job is about to take over.
	Purged []string    `json:"purged,omitempty"`
	Pass   source.Pass `json:"pass,omitempty"`
	// Batches counts those of the pass that have been pushed.
	Batches int `json:"batches,omitempty"`
	// Applied waits for the last pass, after which the cut is made.
	Applied *job.Directive `json:"applied,omitempty"`
}

// revise takes up the revisions that the task does not have.
func (t *task) revise(revisions catalog.Revisions) {
	m, first := &mend{}, source.All
	for _, name := range slices.Sorted(maps.Keys(revisions)) {
		if r, had := revisions[name], t.saved.Revisions[name].Number; r.Number > had {
			if t.saved.Revisions == nil {
				t.saved.Revisions = map[string]source.Revision{}
			}
			if t.saved.Revisions[name], m.Sources = r.Revision, append(m.Sources, name); r.Purged > had {
				m.Purged = append(m.Purged, name)
			}
			if r.Whole != "" {
				first = source.TakeBack
			}
		}
	}
	if len(m.Sources) > 0 {
		t.saved.Mend, m.Applied, t.saved.Applied = m, t.saved.Applied, nil
		t.beginPass(first)
	}
}

// morePasses reports whether the mend, if there is one, needs another epoch.
func (t *task) morePasses() bool {
	m := t.saved.Mend
	return m != nil && (m.Pass == source.TakeBack || m.Pass == source.PutBack)
}

func (t *task) beginPass(pass source.Pass) {
	m := t.saved.Mend
	if m.Pass, m.Batches, t.saved.Phase = pass, 0, mending; !t.morePasses() {
		t.saved.Applied, m.Applied = m.Applied, nil
	}
	t.prepareMend()
}

func (t *task) prepareMend() {
	m := t.saved.Mend
	if m == nil {
		t.flow.Resume()
		return
	}
	var removals []flow.Removal
	for _, name := range m.Sources {
		removals = append(removals, flow.Removal{Source: name, Whole: t.saved.Revisions[name].Whole, Unknown: slices.Contains(m.Purged, name)})
	}
	t.flow.Mend(removals, m.Pass, t.outdated.add)
}

// pushDifferences takes back the events that the task has read and that are gone, and takes those that count in their place.
func (t *task) pushDifferences(ctx context.Context) error {
	batches, committed := 0, time.Now()
	for i, r := range t.graph.Sources {
		at, reads := t.saved.Sources[r.Source.Name]
		if !reads || !slices.Contains(t.saved.Mend.Sources, r.Source.Name) || !t.flow.Mending(i) {
			continue
		}
		r.Revision = t.saved.Revisions[r.Source.Name]
		err := t.env.Feed.Difference(ctx, r, t.index, at.Offset, t.saved.Mend.Pass, func(b *column.Batch) error {
			if batches++; batches <= t.saved.Mend.Batches {
				return nil
			}
			t.saved.Mend.Batches = batches
			err := t.flow.PushDifference(i, b)
			if err == nil && t.flow.Crowded() {
				err = t.drain(ctx)
			}
			if err != nil || !t.full() && time.Since(committed) < longestWork {
				return err
			}
			committed = time.Now()
			return t.commit(ctx, nil)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// paused reports whether batch is still restating at the task's last cut. Events taken now would
// meet the mended state, and correct rows that are about to be replaced.
func (t *task) paused(state *ledger.State) (bool, error) {
	if !t.saved.Paused {
		return false, nil
	}
	request, err := catalog.View{State: state}.CutRequest()
	return request.ID < t.saved.Request || len(request.Revisions) > 0, err
}
