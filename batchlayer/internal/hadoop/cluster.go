// Package hadoop runs the engine's tasks as Hadoop Streaming jobs.
//
// Each stage of a run is one job, whose input is the numbers of its tasks. Rows
// pass between stages as the engine's own sorted spills in HDFS, not through
// Hadoop's shuffle: that would encode and sort them again, one row at a time.
//
// An attempt writes spills under names of its own and prints their descriptions.
// Hadoop commits what one attempt of each task printed, and a spill that nothing
// describes is never read, so retries and speculation count a row once.
//
// Hadoop tries a task again if it dies, while bad data is reported as by the local
// engine. A cancelled run kills its job. If the server dies the job runs on and
// publishes nothing, and the next run removes its files from _hadoop in the lake.
package hadoop

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"time"

	"github.com/tideline-data/tideline/batchlayer/internal/engine"
	"github.com/tideline-data/tideline/batchlayer/internal/spill"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/store"
)

const (
	// workFolder in the lake has a folder for each session, named to sort by age.
	workFolder = "_hadoop"
	// sideFolder in it has those of sessions that may run beside others. Their files are taken for dead after abandoned.
	sideFolder = workFolder + "/side"
	abandoned  = 48 * time.Hour
	// program is this very binary, even if an upgrade has replaced its file: tasks
	// refer to a plan's steps by numbers that another release need not share.
	program     = "/proc/self/exe"
	tidyTimeout = time.Minute
)

// Lake is a lake that Hadoop can read too.
type Lake interface {
	store.Lake
	// HadoopURI names a file on Hadoop's default file system.
	HadoopURI(name string) string
}

// Cluster is how to reach Hadoop, and how much of it to use.
type Cluster struct {
	Lake Lake
	// Address is what tasks open the lake by.
	Address string
	// Warehouse is the address that merge tasks insert into, or empty for a warehouse that only this process can reach.
	Warehouse string
	// Scratch is a local folder.
	Scratch string
	// Mapred is Hadoop's mapred command.
	Mapred string
	// Containers bounds a job's Hadoop tasks, and Memory is the budget in bytes of each.
	Containers, Memory int
}

// Session is an engine.Runner for one job. It is for one goroutine, except for Borrow.
type Session struct {
	Cluster
	dimensions source.Dimensions
	choose     engine.Chooser
	known      catalog.InForce
	say        func(string)
	dir        string
	dead       string // the folders before this one, and beside it
	stages     int
	// addressFile is the URI of the local file warehouseName, during Store.
	addressFile string
}

// OpenBeside is Open for a session during which others may be opened.
func (c Cluster) OpenBeside(dimensions source.Dimensions, inForce catalog.InForce, choose engine.Chooser) *Session {
	s := c.Open(dimensions, inForce, choose, func(string) {})
	s.dir, s.dead = sessionFolder(sideFolder, time.Now()), sessionFolder(sideFolder, time.Now().Add(-abandoned))
	return s
}

func sessionFolder(parent string, began time.Time) string {
	return parent + "/" + began.UTC().Format("20060102T150405.000000-") + rand.Text()[:8]
}

// Open returns a Session, which the caller closes before any other is opened. choose gives the snapshots in
// force, of which inForce has those known beforehand, and say is told of progress.
func (c Cluster) Open(dimensions source.Dimensions, inForce catalog.InForce, choose engine.Chooser, say func(string)) *Session {
	known := catalog.InForce{}
	for name, days := range inForce {
		known[name] = maps.Clone(days)
	}
	dir := sessionFolder(workFolder, time.Now())
	return &Session{Cluster: c, dimensions: dimensions, choose: choose, known: known, say: say, dir: dir, dead: dir}
}

// Close removes the session's files, and those that earlier ones have left.
func (s *Session) Close(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTimeout)
	defer cancel()
	names, err := s.Lake.List(ctx, path.Dir(s.dir))
	for _, name := range names {
		if dir := path.Dir(s.dir) + "/" + name; dir == s.dir || dir < s.dead {
			err = errors.Join(err, s.Lake.Remove(ctx, dir))
		}
	}
	return err
}

// Width implements engine.Runner.
func (s *Session) Width() int { return s.Containers }

// TaskMemory implements engine.Runner.
func (s *Session) TaskMemory() int { return s.Memory }

// Map implements engine.Runner.
func (s *Session) Map(ctx context.Context, job engine.Job, tasks []engine.MapTask) ([]*engine.Output, error) {
	return s.run(ctx, "map", stage{Job: job, Maps: tasks})
}

// Reduce implements engine.Runner.
func (s *Session) Reduce(ctx context.Context, job engine.Job, tasks []engine.ReduceTask) ([]*engine.Output, error) {
	return s.run(ctx, "reduce", stage{Job: job, Reduces: tasks})
}

// Borrow implements engine.Runner.
func (s *Session) Borrow(ctx context.Context, dir string, blocks []spill.Block, use func([]spill.Block) error) error {
	return borrow(ctx, s.Lake, dir, blocks, use)
}

// Discard implements engine.Runner.
func (s *Session) Discard(ctx context.Context, blocks []spill.Block) error {
	for _, file := range spill.ByFile(blocks) {
		if err := s.Lake.Remove(ctx, file[0].Path); err != nil {
			return err
		}
	}
	return nil
}

// run runs a stage, and again if its tasks have guessed a pinned snapshot wrong.
func (s *Session) run(ctx context.Context, kind string, st stage) ([]*engine.Output, error) {
	for st.tasks() > 0 {
		results, err := s.runOnce(ctx, kind, st)
		if err != nil {
			return nil, err
		}
		if right, err := s.confirm(ctx, st.Job.Plan, results); err != nil {
			return nil, err
		} else if right {
			return outputsOf(results)
		}
	}
	return nil, nil
}

func (s *Session) runOnce(ctx context.Context, kind string, st stage) (_ []result, err error) {
	s.stages++
	st.Version, st.Lake, st.Memory, st.Dir = stageVersion, s.Address, s.Memory, fmt.Sprintf("%s/%d-%s", s.dir, s.stages, kind)
	st.Snapshots.Known = s.known
	if st.Snapshots.Loaded, err = listSnapshots(ctx, s.dimensions, st.Job); err != nil {
		return nil, err
	}
	if err := s.ship(ctx, st); err != nil {
		return nil, fmt.Errorf("put a Hadoop job's files in the lake: %w", err)
	}
	if err := s.submit(ctx, kind, st); err != nil {
		return nil, err
	}
	return readResults(ctx, s.Lake, st)
}

func outputsOf(results []result) ([]*engine.Output, error) {
	outputs := make([]*engine.Output, len(results))
	for i, r := range results {
		if r.Fault != nil {
			return nil, &diag.Error{Kind: r.Fault.Kind, Msg: r.Fault.Message, Hint: r.Fault.Hint}
		}
		outputs[i] = r.Output
	}
	return outputs, nil
}

func (s *Session) ship(ctx context.Context, st stage) error {
	if s.stages == 1 {
		if err := upload(ctx, s.Lake, program, s.dir+"/"+programName); err != nil {
			return err
		}
	}
	if err := s.Lake.Put(ctx, st.Dir+"/"+stageName, func(w io.Writer) error { return json.NewEncoder(w).Encode(st) }); err != nil {
		return err
	}
	return s.Lake.Put(ctx, st.Dir+"/"+inputName, func(w io.Writer) (err error) {
		for task := 0; task < st.tasks() && err == nil; task++ {
			_, err = fmt.Fprintln(w, task)
		}
		return err
	})
}

func upload(ctx context.Context, lake store.Lake, local, name string) error {
	file, err := os.Open(local)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // only read
	return lake.Put(ctx, name, func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return cmp.Or(err, ctx.Err())
	})
}
