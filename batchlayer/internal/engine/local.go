package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tideline-data/tideline/batchlayer/internal/reach"
	"github.com/tideline-data/tideline/batchlayer/internal/spill"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/exec/flow"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
)

const (
	// leastTaskMemory is the budget below which fewer tasks run at once instead.
	leastTaskMemory = 4 << 20
	// sharedPart is the part of a job's memory for the snapshots that its tasks share, and for the keys that they look for.
	sharedPart = 8
)

// Local runs jobs on this machine's cores.
type Local struct {
	Archive    source.Archive
	Dimensions source.Dimensions
	// Scratch is the folder under which a job keeps its files while it runs.
	Scratch string
	// Memory is the budget in bytes of all a job's tasks together.
	Memory int
}

// Run computes a job from the files in holdings, and gives its rows to sink.
func (l Local) Run(ctx context.Context, job Job, holdings Holdings, snapshot Chooser, sink Sink) (*Output, error) {
	return l.drive(ctx, job, holdings, mergeHere(sink), func(here cores) Runner {
		here.worker.Snapshot = snapshot
		return here
	})
}

// RunOn is Run with the map and reduce tasks elsewhere. Merge tasks stay here, by the sink.
func (l Local) RunOn(ctx context.Context, runner Runner, job Job, holdings Holdings, sink Sink) (*Output, error) {
	return l.drive(ctx, job, holdings, mergeHere(sink), func(cores) Runner { return runner })
}

// Drive is RunOn with the merge tasks left to merge, so that no row comes to this machine.
func (l Local) Drive(ctx context.Context, runner Runner, job Job, holdings Holdings, merge func(context.Context, Job, []MergeTask) error) (*Output, error) {
	elsewhere := func(ctx context.Context, d *driver, tasks []MergeTask) error { return merge(ctx, d.job, tasks) }
	return l.drive(ctx, job, holdings, elsewhere, func(cores) Runner { return runner })
}

type merging func(context.Context, *driver, []MergeTask) error

func (l Local) drive(ctx context.Context, job Job, holdings Holdings, merge merging, choose func(here cores) Runner) (_ *Output, err error) {
	dir, err := l.TempDir()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	n := max(1, min(runtime.GOMAXPROCS(0), l.Memory/leastTaskMemory))
	shared := l.Memory / sharedPart
	here := cores{n: n, worker: Worker{Archive: l.Archive, Dimensions: newBroadcast(l.Dimensions, shared), Dir: dir, Memory: (l.Memory - shared) / n}}
	d := driver{job: job, graph: job.graph(), holdings: holdings, here: here, runner: choose(here), keyRoom: shared}
	d.job.Partitions = d.runner.Width()
	out, err := d.computeClosed(ctx)
	if err != nil {
		return nil, err
	}
	for _, days := range out.Failures {
		maps.DeleteFunc(days, func(_ calendar.Day, f catalog.Failures) bool { return f.Rows <= 0 }) // all were taken back
	}
	return out, merge(ctx, &d, d.mergeTasks(out))
}

// TempDir makes a folder under Scratch, which the caller removes.
func (l Local) TempDir() (string, error) {
	if l.Scratch != "" {
		if err := os.MkdirAll(l.Scratch, 0o750); err != nil {
			return "", err
		}
	}
	return os.MkdirTemp(l.Scratch, "batch-")
}

type driver struct {
	job      Job
	graph    *flow.Graph
	holdings Holdings
	here     cores
	runner   Runner
	keyRoom  int
}

// computeClosed reads ever further past the job's days until no session that
// matters could go on in a file that was not read.
func (d *driver) computeClosed(ctx context.Context) (*Output, error) {
	known := newOutput()
	for ahead := calendar.DayLength; ; ahead = min(2*ahead, calendar.Latest) {
		allowed := func(t *plan.Table, day calendar.Day) reach.Span {
			span := known.Span(d.job.Plan.Zone, t, day)
			if t.Reach.Sessions {
				span = reach.Margin{After: ahead}.Around(span)
			}
			return span
		}
		files, err := d.choose(ctx, allowed)
		if err != nil {
			return nil, err
		}
		out, err := d.compute(ctx, d.mapTasks(files))
		if err != nil || d.closed(out, allowed) {
			return out, err
		}
		if err := d.runner.Discard(ctx, out.Blocks); err != nil {
			return nil, err
		}
		known = out
	}
}

// choose returns the files to read of each source, and sets the job's Selections.
func (d *driver) choose(ctx context.Context, allowed func(*plan.Table, calendar.Day) reach.Span) (_ [][]source.File, err error) {
	s := &selector{driver: d, allowed: allowed, sets: map[string]*keySet{}, room: d.keyRoom}
	files, selections := make([][]source.File, len(d.graph.Sources)), map[string]Selection{}
	for i, request := range d.graph.Sources {
		if files[i], selections[request.Source.Name], err = s.choose(ctx, request.Source); err != nil {
			return nil, fmt.Errorf("choose the files of %s: %w", request.Source.Name, err)
		}
	}
	d.job.Selections = selections
	return files, nil
}

// closed reports whether no event lies beyond the times that were read, but within reach of a session.
func (d *driver) closed(out *Output, read func(*plan.Table, calendar.Day) reach.Span) bool {
	for _, t := range d.job.tables() {
		var beyond []reach.Span
		for day := range out.SessionEnds[t.Name] {
			beyond = append(beyond, reach.Span{From: read(t, day).To, To: out.Span(d.job.Plan.Zone, t, day).To})
		}
		for missed, i := joinSpans(beyond), 0; len(missed) > 0 && i < len(t.Sources); i++ {
			if len(filesWhere(d.holdings[t.Sources[i]], missed.meet)) > 0 {
				return false
			}
		}
	}
	return true
}

func (d *driver) compute(ctx context.Context, tasks []MapTask) (*Output, error) {
	out := newOutput()
	if err := out.collect(d.runner.Map(ctx, d.job, tasks)); err != nil {
		return nil, err
	}
	exchanges := d.graph.Exchanges
	stages := make([]int, len(exchanges))
	for i, e := range exchanges {
		stages[i] = e.Stage
	}
	slices.Sort(stages)
	for _, stage := range slices.Compact(stages) {
		due := slices.DeleteFunc(slices.Clone(out.Blocks), func(b spill.Block) bool {
			return b.Channel >= len(exchanges) || exchanges[b.Channel].Stage != stage
		})
		var tasks []ReduceTask
		for _, blocks := range spill.Group(due, func(b spill.Block) int { return exchanges[b.Channel].Step }) {
			tasks = append(tasks, d.reduceTasks(blocks)...)
		}
		if err := out.collect(d.runner.Reduce(ctx, d.job, tasks)); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func (o *Output) collect(outputs []*Output, err error) error {
	if err != nil {
		return err
	}
	for _, output := range outputs {
		o.add(output)
	}
	return nil
}

// mergeTasks takes the tables' blocks out of out.
func (d *driver) mergeTasks(out *Output) (tasks []MergeTask) {
	first := len(d.graph.Exchanges)
	rows := slices.DeleteFunc(out.Blocks, func(b spill.Block) bool { return b.Channel < first })
	out.Blocks = nil
	for _, blocks := range spill.Group(rows, func(b spill.Block) int { return b.Channel*d.job.Partitions + b.Partition }) {
		tasks = append(tasks, MergeTask{Table: blocks[0].Channel - first, Blocks: blocks})
	}
	return tasks
}

func mergeHere(sink Sink) merging {
	return func(ctx context.Context, d *driver, tasks []MergeTask) error {
		return Parallel(ctx, d.here.n, len(tasks), func(ctx context.Context, i int) error {
			return d.runner.Borrow(ctx, d.here.worker.Dir, tasks[i].Blocks, func(blocks []spill.Block) error {
				return Merge(ctx, d.here.worker, d.job, MergeTask{Table: tasks[i].Table, Blocks: blocks}, sink)
			})
		})
	}
}

// Parallel calls run for 0 to n-1, limit at a time, and stops at the first error.
func Parallel(ctx context.Context, limit, n int, run func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for i := range n {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return run(ctx, i)
		})
	}
	return group.Wait()
}
