package task

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/exec/state"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/store"
	"github.com/tideline-data/tideline/speed/internal/job"
)

// phase is what a task does in a round.
type phase string

const (
	reading  phase = "reading"  // its sources, in the first round of an epoch
	working  phase = "working"  // on the rows that wait, before it sends its marker
	waiting  phase = "waiting"  // for the others' markers
	mending  phase = "mending"  // its state, with the difference that a removal makes
	retiring phase = "retiring" // the keys that an earlier version of a model left in its topic
)

// checkpoint is what a task commits with its state tables.
type checkpoint struct {
	Version int                        `json:"version"`
	Sources map[string]source.Position `json:"sources"`
	Shuffle int64                      `json:"shuffle"`

	Round int64 `json:"round"`
	Phase phase `json:"phase"`
	// Sent is set if rows have been shuffled since the last marker.
	Sent bool `json:"sent,omitempty"`
	// Markers has those of this round so far.
	Markers []job.Marker `json:"markers,omitempty"`
	// Next is for the next epoch, and Applied for this one, until it has been reported.
	Next    *job.Directive `json:"next,omitempty"`
	Applied *job.Directive `json:"applied,omitempty"`

	// Directed is set by the first directive, before which no event is read. Request is the last one's.
	Directed bool     `json:"directed,omitempty"`
	Request  int64    `json:"request,omitempty"`
	Muted    []string `json:"muted,omitempty"`
	// Revisions are those that it reads. Mend is set in the epoch that takes up new ones, and Paused if the last request had any that the job began without.
	Revisions map[string]source.Revision `json:"revisions,omitempty"`
	Mend      *mend                      `json:"mend,omitempty"`
	Paused    bool                       `json:"paused,omitempty"`
	// Succeeding is set until the job has taken over the topics that it replaces.
	Succeeding bool `json:"succeeding,omitempty"`
	// Inherited gives, by table, where the partitions of its topic ended then, until the dead keys are retired.
	Inherited map[string][]int64 `json:"inherited,omitempty"`
}

// TaskDir is the folder of a task's local state.
func (e Env) TaskDir(job string, index int) string {
	return filepath.Join(e.StateDir, job, strconv.Itoa(index))
}

// restore brings local state from an offset up to the end of its changelog. It returns that end, and how many bytes it read.
func restore(ctx context.Context, log store.Log, p store.Partition, local *state.Store, from int64) (end int64, bytes int, err error) {
	start, end, err := log.Bounds(ctx, p)
	for err == nil {
		at := max(from, start)
		// A follower may have been told of an end within a transaction.
		for records := []store.Record(nil); err == nil && (at < end || len(records) > 0 && local.WithinCommit()); {
			records, at, err = log.Read(ctx, p, at, 8<<20, time.Second)
			for i := 0; err == nil && i < len(records); i++ {
				bytes += len(records[i].Value)
				err = local.Apply(records[i].Key, records[i].Value)
			}
		}
		if err == nil {
			reached := end
			if at > from { // and so not files that are ahead of the changelog
				reached = max(end, at)
			}
			if err = local.Restored(reached); err == nil {
				return reached, bytes, nil
			}
		}
		if errors.Is(err, state.ErrStale) {
			from, err = 0, nil // the store is empty now
		}
	}
	return end, bytes, fmt.Errorf("restore state from %s/%d: %w", p.Topic, p.Index, err)
}

func (t *task) loadCheckpoint() error {
	data := t.state.Checkpoint()
	if data == nil {
		t.saved = checkpoint{Version: catalog.JobVersion, Sources: map[string]source.Position{}, Phase: reading, Succeeding: len(t.spec.Replaces) > 0}
		t.saved.Revisions = maps.Clone(t.spec.Revisions)
		for _, r := range t.graph.Sources {
			if t.index < r.Source.Partitions {
				t.saved.Sources[r.Source.Name] = source.Beginning
			}
		}
		return nil
	}
	err := json.Unmarshal(data, &t.saved)
	if err == nil && t.saved.Version != catalog.JobVersion {
		err = fmt.Errorf("it has format version %d; this release reads version %d", t.saved.Version, catalog.JobVersion)
	}
	if err != nil {
		return diag.New(diag.Corrupt, "cannot read the checkpoint: %w", err).WithHint("run tideline replay")
	}
	maps.DeleteFunc(t.saved.Sources, func(name string, _ source.Position) bool { // those of tables that have left the job
		return !slices.ContainsFunc(t.graph.Sources, func(r source.Request) bool { return r.Source.Name == name })
	})
	return nil
}

// dropUnusedState removes what belonged to tables that have left the job.
func (t *task) dropUnusedState() error {
	for _, name := range t.state.Names() {
		if name != inForceTable && !t.flow.Uses(name) {
			if err := t.state.Drop(name); err != nil {
				return err
			}
		}
	}
	return nil
}
