package control

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
	"github.com/tideline-data/tideline/speed/internal/job"
)

// handOver moves the topics of the next release from the jobs that publish them to its
// own, once it is ready: an old job stops between two epochs, and the new one, which has
// kept behind it, begins at the same offsets. It changes view's jobs, and reports whether it has.
func (c *controller) handOver(ctx context.Context, view catalog.View, ready bool) (done, changed bool, err error) {
	done = true
	for _, id := range slices.Compact(slices.Sorted(maps.Values(view.Next.Feeds))) {
		j := *view.Jobs[id]
		if j.Succeeds == "" || j.From != nil {
			continue
		}
		offsets, stopped, err := job.Handover(view, &j)
		if err != nil {
			return false, false, err
		}
		old := view.Jobs[j.Succeeds]
		now := c.Now().UnixMicro()
		broken := old == nil || old.Version != catalog.JobVersion || !old.Plan.SameCode(j.Plan) || view.KeepsFailing(j.Succeeds, now) != nil && view.KeepsFailing(id, now) == nil
		if !stopped && broken {
			if offsets, stopped, err = c.lastPublished(ctx, view, &j, offsets); err != nil {
				return false, false, err
			}
		}
		if old != nil && (ready || broken) && !slices.Contains(old.Muted, j.Replaces[0]) {
			muted := *old
			muted.Muted = slices.Concat(old.Muted, j.Replaces)
			view.Jobs[j.Succeeds], changed = &muted, true
		}
		if done = done && stopped; !stopped {
			continue
		}
		// Of a source that the old job did not read, all so far is history.
		if j.From, _, err = ends(ctx, c.Env, j.Plan, j.Plan.Tables...); err != nil {
			return false, false, err
		}
		maps.Copy(j.From, offsets)
		view.Jobs[id], changed = &j, true
	}
	return done, changed, nil
}

// lastPublished is for a job whose predecessor is broken. It follows that one's output from the
// offsets that are visible, to where it was muted or, if its tasks cannot run, to its last epoch.
func (c *controller) lastPublished(ctx context.Context, view catalog.View, j *catalog.Job, visible map[string][]int64) (offsets map[string][]int64, stopped bool, err error) {
	old, found := job.Find(view.Deployment, j.Succeeds)
	progress, err := view.Progress(j.Succeeds)
	if !found || err != nil {
		return visible, err == nil, err
	}
	troubles, err := ledger.List[catalog.Trouble](view.State, catalog.Troubles(old.ID))
	if err != nil {
		return nil, false, err
	}
	tail := outputTail{tasks: old.Tasks, epochs: old.Version == catalog.JobVersion, table: j.Replaces[0], latest: cloneOffsets(visible), published: visible}
	if err := tail.read(ctx, c.Log, old.Output(0), progress.Unread()); diag.KindOf(err) == diag.Corrupt {
		c.Logger.Warn("cannot tell how far an old job has published, so some rows may go out twice", "job", old.ID, "error", err)
		return tail.published, true, nil
	} else if err != nil {
		return nil, false, err
	}
	parts := slices.Collect(maps.Keys(troubles))
	onlySink := len(parts) > 0 && !slices.ContainsFunc(parts, func(part string) bool { return !strings.HasPrefix(part, job.Sink) })
	return tail.published, tail.muted || !tail.epochs || !onlySink, nil
}

// outputTail finds in a job's output the source offsets up to which it has published a table.
type outputTail struct {
	tasks  int
	epochs bool // whether the job has any
	table  string

	latest, published map[string][]int64
	markers           []job.Marker
	muted             bool
}

func (t *outputTail) read(ctx context.Context, log store.Log, p store.Partition, at int64) error {
	_, end, err := log.Bounds(ctx, p)
	for err == nil && at < end && !t.muted {
		var records []store.Record
		records, at, err = log.Read(ctx, p, at, 8<<20, time.Second)
		for i := 0; err == nil && i < len(records); i++ {
			err = job.Frames(records[i], t.take)
		}
	}
	return err
}

func (t *outputTail) take(f job.Frame) error {
	if f.Kind != job.Done || t.muted {
		return nil
	}
	var r job.Report
	if err := json.Unmarshal(f.Body, &r); err != nil {
		return diag.New(diag.Corrupt, "a task's report: %w", err)
	}
	for name, at := range r.Progress.Sources {
		if r.Task < len(t.latest[name]) {
			t.latest[name][r.Task] = at.Offset
		}
	}
	if t.muted = r.Applied != nil && slices.Contains(r.Applied.Mute, t.table); r.Marker != nil {
		t.markers = append(t.markers, *r.Marker)
	}
	if !t.epochs || len(t.markers) == t.tasks {
		if job.EndsEpoch(t.markers) {
			t.published = cloneOffsets(t.latest)
		}
		t.markers = nil
	}
	return nil
}

func cloneOffsets(offsets map[string][]int64) map[string][]int64 {
	cloned := map[string][]int64{}
	for name, partitions := range offsets {
		cloned[name] = slices.Clone(partitions)
	}
	return cloned
}
