package control

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
	"github.com/tideline-data/tideline/speed/internal/job"
	"github.com/tideline-data/tideline/speed/internal/sink"
)

// retiredFolder has, for each job that no release uses, the time since when.
const retiredFolder = "retired"

// janitor removes what old jobs and old versions of tables leave behind.
type janitor struct {
	Env
	unused map[string]int64 // since when each warehouse table has been
	looked int64
}

// retire takes the unused jobs out of d, and returns the entries that record that.
func (j *janitor) retire(d *catalog.Deployment) []store.Record {
	var entries []store.Record
	for id := range d.Jobs {
		if spec, _ := job.Find(d, id); len(spec.Tables) == 0 {
			delete(d.Jobs, id)
			entries = append(entries, ledger.Put(retiredFolder+"/"+id, j.Now().UnixMicro()))
		}
	}
	return entries
}

func (j *janitor) sweep(ctx context.Context, view catalog.View) error {
	now := j.Now().UnixMicro()
	if now-j.looked < sink.Grace {
		return nil
	}
	j.looked = now
	retired, err := ledger.List[int64](view.State, retiredFolder)
	if err != nil {
		return err
	}
	contents, err := j.Warehouse.Contents(ctx)
	if err != nil {
		return err
	}
	for id, since := range retired {
		if now-*since >= sink.Grace {
			if err := j.remove(ctx, view, id, contents); err != nil {
				return fmt.Errorf("remove speed job %s: %w", id, err)
			}
		}
	}
	return j.dropTables(ctx, view, slices.Collect(maps.Keys(contents)), now)
}

func (j *janitor) remove(ctx context.Context, view catalog.View, id string, contents map[string]map[store.Run][]calendar.Day) error {
	runs, err := runsOf(view, id)
	if err != nil {
		return err
	}
	for table, held := range contents {
		var segments []store.Segment
		for run := range held {
			if runs[run] {
				segments = append(segments, store.Segment{Run: run, Days: calendar.AllDays, ToSeq: math.MaxInt64})
			}
		}
		if len(segments) > 0 {
			if err := j.Warehouse.Delete(ctx, table, segments); err != nil {
				return err
			}
		}
	}
	for _, topic := range append((job.Spec{ID: id, Job: &catalog.Job{}}).Topics(), store.Topic{Name: store.StatefulTopic(job.Name(id, "tasks"))}) {
		if err := j.Log.Delete(ctx, topic.Name); err != nil {
			return err
		}
	}
	var entries []store.Record
	for _, key := range append(view.State.Keys(job.Folder(id)), retiredFolder+"/"+id) {
		entries = append(entries, ledger.Delete(key))
	}
	return j.Ledger.Write(ctx, entries...)
}

// runsOf finds every run under which a job has written.
func runsOf(view catalog.View, id string) (map[store.Run]bool, error) {
	runs := map[store.Run]bool{}
	progress, err := view.Progress(id)
	if err != nil {
		return nil, err
	}
	helpers, err := sink.Helpers(view.State, id)
	if err != nil {
		return nil, err
	}
	for _, p := range append(helpers, progress) {
		for _, r := range p.Runs {
			runs[r.Run] = true
		}
	}
	for table := range progress.Changed {
		days, err := ledger.List[catalog.SpeedDay](view.State, catalog.SpeedDays(id, table))
		if err != nil {
			return nil, err
		}
		for _, d := range days {
			runs[d.Compacted] = true
		}
	}
	garbage, err := ledger.Get[[]sink.Garbage](view.State, sink.GarbageKey(id))
	for i := 0; garbage != nil && i < len(*garbage); i++ {
		for _, s := range (*garbage)[i].Segments {
			runs[s.Run] = true
		}
	}
	return runs, err
}

// dropTables drops the tables that neither a release nor a published day has
// named for a while.
func (j *janitor) dropTables(ctx context.Context, view catalog.View, ids []string, now int64) error {
	published, err := view.Publications()
	if err != nil {
		return err
	}
	used := map[string]bool{}
	for _, t := range append(view.Live.Plan.Stored(), view.Newest().Plan.Stored()...) {
		used[t.Layout.ID] = true
	}
	for _, p := range published {
		for id := range p.Tables {
			used[id] = true
		}
	}
	unused := map[string]int64{}
	for _, id := range ids {
		switch since, seen := j.unused[id]; {
		case used[id]:
		case !seen:
			unused[id] = now
		case now-since >= sink.Grace:
			if err := j.Warehouse.Drop(ctx, id); err != nil {
				return fmt.Errorf("drop an old version of %s: %w", id[:max(strings.LastIndexByte(id, '_'), 0)], err)
			}
		default:
			unused[id] = since
		}
	}
	j.unused = unused
	return nil
}
