package speed

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/sql/usercode"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
	"github.com/tideline-data/tideline/speed/internal/job"
	"github.com/tideline-data/tideline/speed/internal/sink"
	"github.com/tideline-data/tideline/speed/internal/task"
)

// fencedPause is time for a worker that was fenced to hear that the part has moved.
// If it started again at once it would fence the new owner, and both would restore in turn.
const fencedPause = 3 * time.Second

// shareJob runs and follows those of a job's parts that fall to this process. After the tasks come the sink and its helpers, which have no state.
func (s *Service) shareJob(ctx context.Context, spec job.Spec) {
	parts := store.StatefulTasks{
		N: spec.Tasks + 1 + spec.Helpers, Standbys: s.Standbys,
		Run: func(ctx context.Context, part int) { s.runPart(ctx, spec.ID, part, spec.Tasks) },
		Follow: func(ctx context.Context, part int, warm func()) {
			if part >= spec.Tasks {
				warm()
				<-ctx.Done()
				return
			}
			retry.Forever(ctx, s.tasks.Logger.With("job", spec.ID), fmt.Sprint("follow the speed task ", part), func(ctx context.Context) error {
				return task.Follow(ctx, s.tasks, spec, part, func() {
					retry.Succeeded(ctx)
					warm()
				})
			})
		},
		Stored: func(part int) bool {
			_, err := os.Stat(s.tasks.TaskDir(spec.ID, part))
			return err == nil
		},
	}
	retry.Forever(ctx, s.tasks.Logger, "join the job "+spec.ID, func(ctx context.Context) error {
		return s.tasks.Log.ShareStateful(ctx, job.Name(spec.ID, "tasks"), parts)
	})
}

// watch calls changed with the deployment now and after each change to it, until
// ctx is done or changed returns false.
func (s *Service) watch(ctx context.Context, changed func(*catalog.Deployment) bool) {
	var seen *catalog.Deployment
	_, err := s.tasks.Ledger.Await(ctx, func(state *ledger.State) (bool, error) {
		d, err := ledger.Get[catalog.Deployment](state, catalog.DeploymentKey)
		if d == nil || d == seen {
			return false, err
		}
		seen = d
		return !changed(d), nil
	})
	if err != nil && ctx.Err() == nil {
		s.tasks.Logger.Error("cannot read the deployment", "error", err)
	}
}

// superviseJobs takes part in each job for as long as the deployment has it.
func (s *Service) superviseJobs(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	stops := map[string]context.CancelFunc{}
	var started sync.Once
	s.watch(ctx, func(d *catalog.Deployment) bool {
		started.Do(func() { s.removeEndedState(d) })
		for id, stop := range stops {
			if d.Jobs[id] == nil {
				stop()
				delete(stops, id)
			}
		}
		for id, j := range d.Jobs {
			if stops[id] == nil && j.Version == catalog.JobVersion && usercode.Check(j.Plan) == nil {
				jobCtx, stop := context.WithCancel(ctx)
				stops[id] = stop
				leave := s.join(id)
				running.Go(func() {
					defer leave()
					s.shareJob(jobCtx, job.Spec{ID: id, Job: j})
					if ctx.Err() == nil {
						s.removeState(id)
					}
				})
			}
		}
		return true
	})
}

// removeEndedState removes the local state of the jobs that ended while the process was away.
func (s *Service) removeEndedState(d *catalog.Deployment) {
	folders, err := os.ReadDir(s.tasks.StateDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.tasks.Logger.Warn("cannot list the local state", "error", err)
	}
	for _, folder := range folders {
		if d.Jobs[folder.Name()] == nil {
			s.removeState(folder.Name())
		}
	}
}

func (s *Service) removeState(id string) {
	if err := os.RemoveAll(filepath.Join(s.tasks.StateDir, id)); err != nil {
		s.tasks.Logger.Warn("cannot remove the local state of an ended job", "job", id, "error", err)
	}
}

// runPart keeps a task, the sink or a helper running.
func (s *Service) runPart(ctx context.Context, id string, part, tasks int) {
	name := fmt.Sprintf("task %d", part)
	if part == tasks {
		name = job.Sink
	} else if part > tasks {
		name = fmt.Sprint(job.Sink, " helper ", part-tasks)
	}
	health := health{s: s, job: id, part: name}
	retry.Forever(ctx, s.tasks.Logger.With("job", id), "run the speed "+name, func(ctx context.Context) error {
		return s.whileUnchanged(ctx, id, part == tasks, func(ctx context.Context, spec job.Spec) (err error) {
			healthy := func() {
				retry.Succeeded(ctx)
				health.note(ctx, nil)
			}
			if part >= tasks {
				err = sink.Run(ctx, s.tasks.Env, spec, part-tasks, healthy)
			} else {
				err = task.Run(ctx, s.tasks, spec, part, healthy)
			}
			if ctx.Err() != nil {
				return nil
			}
			if errors.Is(err, store.ErrFenced) && !retry.Sleep(ctx, fencedPause) {
				return nil
			}
			health.note(ctx, err)
			return err
		})
	})
}

// whileUnchanged calls run with a context that ends when the job's work changes.
func (s *Service) whileUnchanged(ctx context.Context, id string, isSink bool, run func(context.Context, job.Spec) error) error {
	// It is the stored deployment, as in watch. A view's may be ahead of that, and would always seem changed.
	stored, err := ledger.Get[catalog.Deployment](s.tasks.Ledger.State(), catalog.DeploymentKey)
	if err != nil {
		return err
	}
	spec, found := job.Find(stored, id)
	if !found {
		<-ctx.Done()
		return nil
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	watching.Go(func() {
		defer stop()
		s.watch(ctx, func(d *catalog.Deployment) bool {
			now, found := job.Find(d, id)
			return found && now.SameWork(spec) && (!isSink || now.Holds == spec.Holds)
		})
	})
	return run(ctx, spec)
}

// health tells the other processes, through the ledger, why a part is failing.
type health struct {
	s         *Service
	job, part string
}

func (h health) note(ctx context.Context, failure error) {
	env := h.s.tasks.Env
	if err := catalog.NoteTrouble(ctx, env.Ledger, h.job, h.part, failure, env.Now()); err != nil && ctx.Err() == nil {
		env.Logger.Warn("cannot record the health of the speed layer", "error", err)
	}
}
