// Package speed runs a project's models over the log, and keeps their rows in
// the warehouse within seconds of the events. Its answer is what the SQL gives on
// the events so far, in whatever order they came, whatever crashes and however many processes run.
package speed

import (
	"context"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/platform"
	"github.com/tideline-data/tideline/speed/internal/control"
	"github.com/tideline-data/tideline/speed/internal/task"
)

// Dimensions is what the layer needs of the dimension store.
type Dimensions interface {
	source.Dimensions
	Snapshots(ctx context.Context, d *plan.Dimension) ([]source.Snapshot, error)
}

// Service is the speed layer of one process.
type Service struct {
	// Standbys is how many other processes are to keep each task's state warm. Set it before Run.
	Standbys int

	control control.Env
	tasks   task.Env

	mu sync.Mutex
	// joined has, for each job in which the process takes part, a channel that is closed when it has stopped.
	joined map[string]chan struct{}
}

// New returns a Service that does nothing until it is run.
func New(env platform.Env, feed source.Feed, dimensions Dimensions) *Service {
	return &Service{
		control: control.Env{Env: env, Feed: feed, Snapshots: dimensions.Snapshots},
		tasks:   task.Env{Env: env, Feed: feed, Dimensions: dimensions, Restores: task.NewRestores()},
		joined:  map[string]chan struct{}{},
	}
}

// Collectors lists the layer's own metrics, for the caller to register.
func (s *Service) Collectors() []prometheus.Collector { return s.tasks.Restores.Collectors() }

// Deploy asks for this process's project to become the one that answers.
func (s *Service) Deploy(ctx context.Context) error { return control.Want(ctx, s.control) }

// Run takes its share of the layer's work until ctx is done.
func (s *Service) Run(ctx context.Context) error {
	var running sync.WaitGroup
	running.Go(func() {
		retry.Forever(ctx, s.control.Logger, "join the speed layer", func(ctx context.Context) error {
			return s.control.Log.Share(ctx, "speed.v1.control", 1, func(ctx context.Context, _ int) {
				retry.Forever(ctx, s.control.Logger, "manage the speed jobs", func(ctx context.Context) error { return control.Run(ctx, s.control) })
			})
		})
	})
	running.Go(func() { s.superviseJobs(ctx) })
	running.Go(func() { s.discardUnpurged(ctx) })
	running.Wait()
	return nil
}

// Wait returns once every event acknowledged so far is visible to queries. If
// models wait for a snapshot, it waits for the others and then names them.
func (s *Service) Wait(ctx context.Context) error { return control.Wait(ctx, s.control) }

// Replay starts computing every table again from its first event. The old rows
// answer until the new ones have caught up, which Wait waits for.
func (s *Service) Replay(ctx context.Context) error { return control.Replay(ctx, s.control) }
