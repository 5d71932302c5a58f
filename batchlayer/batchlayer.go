// Package batchlayer recomputes whole days from the lake, publishes them, and
// accounts for how they differ from what the speed layer said.
//
// A published day is exactly what the models' SQL gives on the archived events.
// All its models switch in one write, so a run that fails or is killed changes
// no answer.
package batchlayer

import (
	"cmp"
	"context"

	"github.com/tideline-data/tideline/batchlayer/internal/engine"
	"github.com/tideline-data/tideline/batchlayer/internal/hadoop"
	"github.com/tideline-data/tideline/batchlayer/internal/inputs"
	"github.com/tideline-data/tideline/batchlayer/internal/publish"
	"github.com/tideline-data/tideline/batchlayer/internal/reconcile"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/platform"
)

const defaultMemory = 512 << 20

// Options tunes a Service. The zero value works.
type Options struct {
	// MemoryBytes is what a run may hold before it spills to disk; 512 MiB if 0.
	MemoryBytes int
	// Engine is for the runs that name none, scheduled ones included; Local if empty.
	Engine Engine
	Hadoop HadoopOptions
	// Housekeep is called now and then, in one process at a time.
	Housekeep func(context.Context) error
	// Expire is too, and more often.
	Expire func(context.Context) error
	// Intake gives ingest's counts for a source, which reconciliation checks
	// against the lake.
	Intake func(ctx context.Context, source string) (acknowledged, rejected int64, err error)
	// AwaitSpeed returns once the speed layer shows all that is acknowledged so
	// far. Reconciliation calls it first.
	AwaitSpeed func(context.Context) error
}

// Service is the batch layer. It is safe for concurrent use.
type Service struct {
	env        platform.Env
	options    Options
	checker    *inputs.Checker
	publisher  *publish.Publisher
	reconciler *reconcile.Reconciler
	local      engine.Local
	diffing    chan struct{} // held by the Diff that is running
}

// New returns a Service. All its methods work without Run.
func New(env platform.Env, archive source.Archive, dims source.Dimensions, o Options) *Service {
	local := engine.Local{Archive: archive, Dimensions: dims, Scratch: env.Scratch, Memory: cmp.Or(max(o.MemoryBytes, 0), defaultMemory)}
	checker := inputs.NewChecker(archive, dims)
	engines := publish.Engines{Default: o.Engine, Local: local, Cluster: func() (hadoop.Cluster, error) { return o.Hadoop.cluster(env.Lake, local) }}
	publisher := publish.New(env, engines, checker)
	reconciler := reconcile.New(env, local, checker, reconcile.Others{Compute: publisher.Compute, Intake: o.Intake, AwaitSpeed: o.AwaitSpeed})
	return &Service{env: env, options: o, checker: checker, publisher: publisher, reconciler: reconciler, local: local, diffing: make(chan struct{}, 1)}
}

// Stale reports whether batch would now compute a published day of a table of
// the live release from other inputs. It is cheap when nothing has changed.
func (s *Service) Stale(ctx context.Context, v catalog.View, t *plan.Table, day calendar.Day) (bool, error) {
	reason, err := s.checker.Stale(ctx, v, t, day)
	return reason != "", err
}

// Publish computes and publishes those of days that have ended.
func (s *Service) Publish(ctx context.Context, days calendar.Days) error {
	days.To = min(days.To, s.publisher.Today())
	if err := checkLength(days); err != nil {
		return err
	}
	_, err := s.publisher.Publish(ctx, publish.Order{Trigger: publish.Backfill, Choose: publish.These(days.List())})
	return err
}

// Restate returns once every table has all the revisions that ingest has announced.
func (s *Service) Restate(ctx context.Context) error { return s.publisher.Restate(ctx) }
