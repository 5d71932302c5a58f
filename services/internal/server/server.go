// Package server puts the layers together in one process and runs them.
//
// Every process builds every layer and offers every route, since the layers meet
// only in the stores. Its roles decide which background work it takes a share of.
package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/tideline-data/tideline/batchlayer"
	"github.com/tideline-data/tideline/dim"
	"github.com/tideline-data/tideline/infra"
	"github.com/tideline-data/tideline/ingest"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/audit"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/platform"
	"github.com/tideline-data/tideline/internal/storage/store"
	"github.com/tideline-data/tideline/models"
	"github.com/tideline-data/tideline/models/alert"
	"github.com/tideline-data/tideline/services/internal/erasure"
	"github.com/tideline-data/tideline/serving"
	"github.com/tideline-data/tideline/speed"
)

// Roles lists the kinds of background work.
var Roles = []string{"ingest", "speed", "batch", "serving"}

// IngestParts are the two halves of the ingest role, which may be given apart.
var IngestParts = []string{"intake", "archive"}

// Config is what tideline up is told.
type Config struct {
	ProjectDir string
	Stores     infra.Options // without Project
	Roles      []string
	Listener   Listener
	// The memory of a batch run, of all queries and of all requests that send events; 0 for a default.
	BatchMemory, QueryMemory, IngestMemory int

	BatchEngine batchlayer.Engine
	Hadoop      batchlayer.HadoopOptions
	Logger      *slog.Logger
	// Rollback deploys the project even if a later version has replaced it.
	Rollback bool
	// Standbys is how many other processes keep each speed task's state warm.
	Standbys uint8
	// SchemaRegistry is as in platform.Env.
	SchemaRegistry string

	alerts []*alert.Alert
}

// Server is one process's layers.
type Server struct {
	Env        platform.Env
	Ingest     *ingest.Service
	Dimensions *dim.Store
	Speed      *speed.Service
	Batch      *batchlayer.Service
	Serving    *serving.Service

	config   Config
	connect  connector
	audit    *audit.Warehouse
	eraser   *erasure.Eraser
	registry *prometheus.Registry
	closers  []func() error
	pulse    pulse
	surveys  surveys

	id         string // tells this run of the process from all others
	board      retry.Board
	refusals   refusals
	outdatedAt time.Time // when the process left a later project deployed, if it did
}

// Open compiles the project and opens its stores.
func Open(ctx context.Context, config Config) (*Server, error) {
	project, err := models.Load(config.ProjectDir)
	if err == nil {
		config.alerts, err = models.LoadReaders(config.ProjectDir, project)
	}
	if err != nil {
		return nil, err
	}
	return OpenPlan(ctx, config, project, time.Now)
}

// OpenPlan is Open for a project that is compiled already, with a clock of its own.
func OpenPlan(ctx context.Context, config Config, project *plan.Project, now func() time.Time) (*Server, error) {
	return open(ctx, config, project, now, infra.Open)
}

type connector func(context.Context, infra.Options) (store.Stores, error)

func open(ctx context.Context, config Config, project *plan.Project, now func() time.Time, connect connector) (*Server, error) {
	s := &Server{config: config, connect: connect, registry: prometheus.NewRegistry(), id: rand.Text()}
	ctx = retry.WithBoard(ctx, &s.board)
	s.Env = platform.Env{Project: project, Logger: config.Logger, Metrics: s.registry, IngestMemory: config.IngestMemory, Now: now, SchemaRegistry: config.SchemaRegistry}
	for _, step := range []func(context.Context) error{s.claimData, s.openStores, s.checkProject, s.buildLayers} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

// Close releases the stores and the data folder.
func (s *Server) Close() (err error) {
	for _, release := range slices.Backward(s.closers) {
		err = errors.Join(err, release())
	}
	return err
}

func (s *Server) claimData(context.Context) error {
	dir := s.config.Stores.Data
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return fmt.Errorf("make the data folder: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return fmt.Errorf("lock the data folder: %w", err)
	} else if !locked {
		return diag.New(diag.Conflict, "another tideline up is using the data folder %s", dir).WithHint("stop it, or give this one its own folder with --data")
	}
	s.closers = append(s.closers, lock.Unlock)
	s.Env.Scratch, s.Env.StateDir = filepath.Join(dir, "scratch"), filepath.Join(dir, "state")
	if err := errors.Join(os.RemoveAll(s.Env.Scratch), os.MkdirAll(s.Env.Scratch, 0o750)); err != nil {
		return fmt.Errorf("empty the scratch folder: %w", err)
	}
	return nil
}

func (s *Server) openStores(ctx context.Context) (err error) {
	options := s.config.Stores
	options.Project = s.Env.Project.Name
	if s.Env.Stores, err = s.connect(ctx, options); err != nil {
		return err
	}
	s.closers = append(s.closers, s.Env.Close)
	if s.Env.Ledger, err = ledger.Open(ctx, s.Env.Log); err != nil {
		return err
	}
	s.closers = append(s.closers, func() error { s.Env.Ledger.Close(); return nil })
	s.audit = audit.New(s.Env.Stores, s.Env.Ledger, s.Env.Logger)
	s.Env.Warehouse = s.audit.Port()
	return nil
}

func (s *Server) buildLayers(ctx context.Context) (err error) {
	if s.Ingest, err = ingest.New(ctx, s.Env); err != nil {
		return err
	}
	s.Dimensions = dim.New(s.Env)
	s.Speed = speed.New(s.Env, s.Ingest.Feed(), s.Dimensions)
	s.Speed.Standbys = int(s.config.Standbys)
	s.Batch = batchlayer.New(s.Env, s.Ingest.Archive(), s.Dimensions, batchlayer.Options{
		MemoryBytes: s.config.BatchMemory, Engine: s.config.BatchEngine, Hadoop: s.config.Hadoop,
		Housekeep: s.Ingest.Compact, Expire: s.expire, AwaitSpeed: s.Speed.Wait,
		Intake: func(ctx context.Context, source string) (acknowledged, rejected int64, err error) {
			counts, err := s.Ingest.Counts(ctx, source)
			return counts.Acknowledged, counts.Rejected, err
		},
	})
	if err := s.Batch.CheckEngine(); err != nil {
		return err
	}
	s.Serving = serving.New(s.Env, serving.Options{
		Archive: s.Ingest.Archive(), Feed: s.Ingest.Feed(), Dimensions: s.Dimensions, Stale: s.Batch.Stale, Acknowledged: s.Ingest, ProjectDir: s.config.ProjectDir,
		MemoryBytes: s.config.QueryMemory, Alerts: s.config.alerts,
	})
	s.eraser = s.newEraser()
	if err := s.registerMetrics(); err != nil || !slices.Contains(s.config.Roles, "speed") {
		return err
	}
	return s.deploy(ctx)
}

// Run serves until ctx is done, and calls listening with the address first.
// Requests in flight are then finished before the background work stops.
func (s *Server) Run(ctx context.Context, listening func(url string)) error {
	sockets, err := s.config.Listener.listen()
	if err != nil {
		return err
	}
	// An idle server's heap is a few MiB, so under load it would be collected many
	// times a second. These pages are never touched and take no memory.
	defer runtime.KeepAlive(make([]byte, 32<<20))
	return s.run(ctx, func(ctx context.Context) error {
		listening(sockets.url)
		return s.serveClients(ctx, sockets)
	})
}

// run does the background work for as long as serve takes, which is told to end when ctx is done or the work fails.
func (s *Server) run(ctx context.Context, serve func(context.Context) error) error {
	work, stopWork := context.WithCancel(retry.WithBoard(context.WithoutCancel(ctx), &s.board))
	defer stopWork()
	group, work := errgroup.WithContext(work)
	runs := map[string]func(context.Context) error{"ingest": s.Ingest.Run, "speed": s.Speed.Run, "batch": s.Batch.Run, "serving": s.Serving.Run}
	if !slices.Contains(s.config.Roles, "ingest") {
		runs["intake"], runs["archive"] = s.Ingest.RunIntake, s.Ingest.RunArchive
	}
	for role, run := range runs {
		if slices.Contains(s.config.Roles, role) {
			group.Go(func() error { return run(work) })
		}
	}
	if slices.Contains(s.config.Roles, "speed") {
		group.Go(func() error { return s.audit.Run(work) })
	}
	group.Go(func() error { return s.Dimensions.Run(work) })
	group.Go(func() error { s.resumeRemovals(work); return nil })
	group.Go(func() error { s.runErasures(work); return nil })
	group.Go(func() error { s.takePulse(work); return nil })
	group.Go(func() error { s.reportHealth(work); return nil })
	group.Go(func() error {
		defer stopWork()
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		context.AfterFunc(work, stop)
		return serve(ctx)
	})
	return group.Wait()
}
