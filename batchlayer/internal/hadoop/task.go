package hadoop

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/tideline-data/tideline/batchlayer/internal/engine"
	"github.com/tideline-data/tideline/batchlayer/internal/spill"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// Hadoop kills a task after ten silent minutes.
const reportEvery = 30 * time.Second

// Readers is a project's lake, and readers that need no other store.
type Readers struct {
	Lake       store.Lake
	Archive    source.Scanner
	Dimensions source.Dimensions
	// Warehouse opens the project's at an address.
	Warehouse func(ctx context.Context, address string) (store.Warehouse, error)
}

// Opener opens the lake at an address.
type Opener func(ctx context.Context, address string, p *plan.Project) (Readers, error)

// Work is one attempt at a Hadoop task. It runs the stage's tasks whose numbers
// it reads from in, prints a line for each to out, and reports to status. After
// an error, another attempt may succeed.
func Work(ctx context.Context, stageFile string, open Opener, in io.Reader, out, status io.Writer) (err error) {
	st, err := readStage(stageFile)
	if err != nil {
		return err
	}
	defer keepAlive(ctx, status)()
	readers, err := open(ctx, st.Lake, st.Job.Plan)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, readers.Lake.Close()) }()
	dir, err := os.MkdirTemp(".", "tideline-") // YARN empties a container's folder, however it ends
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	lines, a := bufio.NewScanner(in), attempt{stage: st, Readers: readers, scratch: dir}
	for lines.Scan() {
		task, err := strconv.Atoi(lines.Text())
		if err != nil || task < 0 || task >= st.tasks() {
			return diag.New(diag.BadInput, "%s has no task %.40q", stageFile, lines.Text())
		}
		r, err := a.run(ctx, task)
		if err == nil {
			err = json.NewEncoder(out).Encode(r)
		}
		if err != nil {
			return err
		}
	}
	return lines.Err()
}

func readStage(path string) (st stage, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return st, err
	}
	if err := json.Unmarshal(data, &st); err != nil {
		return st, diag.New(diag.Corrupt, "%s does not describe a stage: %w", path, err)
	}
	if st.Version != stageVersion || st.Job.Plan == nil {
		return st, diag.New(diag.Corrupt, "%s is not a stage of version %d", path, stageVersion)
	}
	return st, nil
}

func keepAlive(ctx context.Context, status io.Writer) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var reporting sync.WaitGroup
	reporting.Go(func() {
		for retry.Sleep(ctx, reportEvery) {
			fmt.Fprintln(status, "reporter:status:working")
		}
	})
	return func() { cancel(); reporting.Wait() }
}

type attempt struct {
	stage
	Readers
	scratch string
}

func (a attempt) run(ctx context.Context, task int) (r result, err error) {
	r = result{Task: task, Snapshots: catalog.InForce{}}
	w := engine.Worker{Archive: a.Archive, Dimensions: a.Dimensions, Snapshot: a.Snapshots.chooser(r.Snapshots), Dir: a.scratch, Memory: a.Memory}
	switch {
	case len(a.Maps) > 0:
		r.Output, err = engine.Map(ctx, w, a.Job, a.Maps[task])
	case len(a.Merges) > 0:
		err = a.merge(ctx, w, &r)
	default:
		err = borrow(ctx, a.Readers.Lake, a.scratch, a.Reduces[task].Blocks, func(blocks []spill.Block) (err error) {
			local := a.Reduces[task]
			local.Blocks = blocks
			r.Output, err = engine.Reduce(ctx, w, a.Job, local)
			return err
		})
	}
	if err == nil {
		return r, share(ctx, a.Readers.Lake, a.Dir, r.Output.Blocks)
	}
	if kind := diag.KindOf(err); kind != diag.Internal && kind != diag.Unavailable && kind != diag.Timeout {
		return result{Task: task, Snapshots: r.Snapshots, Fault: &fault{Kind: kind, Message: err.Error(), Hint: diag.HintOf(err)}}, nil
	}
	return r, err
}
