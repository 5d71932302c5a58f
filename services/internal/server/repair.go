package server

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tideline-data/tideline/dim"
	"github.com/tideline-data/tideline/infra"
	"github.com/tideline-data/tideline/ingest"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/platform"
	"github.com/tideline-data/tideline/internal/storage/store"
	"github.com/tideline-data/tideline/models"
)

// Repaired says what a repair found and did.
type Repaired struct {
	Project *plan.Project
	// Embedded says what was wrong with the embedded log's files, if anything.
	Embedded string
	Sources  []ingest.Loss
	// LedgerLost is set if the ledger had no deployment left.
	LedgerLost bool
	// Queued lists the days that are to be published at the next start.
	// Unpublished lists those that have ended and are left to tideline batch.
	Queued, Unpublished []calendar.Day
}

// Repair makes a log that has lost records go on from the lake. No process of the project may be running.
func Repair(ctx context.Context, config Config) (r Repaired, err error) {
	if r.Project, err = models.Load(config.ProjectDir); err != nil {
		return r, err
	}
	s := &Server{config: config, connect: infra.Open, Env: platform.Env{Project: r.Project, Logger: config.Logger, Metrics: prometheus.NewRegistry(), Now: time.Now}}
	defer func() { err = errors.Join(err, s.Close()) }()
	mend := func(context.Context) (err error) { r.Embedded, err = infra.MendLog(config.Stores); return err }
	for _, step := range []func(context.Context) error{s.claimData, mend, s.openStores, s.checkProject} {
		if err := step(ctx); err != nil {
			return r, err
		}
	}
	reset := sync.OnceValue(func() error { return s.resetLayers(ctx, &r) })
	if r.Embedded != "" {
		if err := reset(); err != nil {
			return r, err
		}
	}
	r.Sources, err = ingest.Repair(ctx, s.Env, reset)
	return r, err
}

// resetLayers gives up all that may have been derived from lost records, or lost with them.
// Published days stay, since they were computed from the lake alone.
func (s *Server) resetLayers(ctx context.Context, r *Repaired) error {
	state := s.Env.Ledger.State()
	stored, err := ledger.Get[catalog.Deployment](state, catalog.DeploymentKey)
	if err != nil {
		return err
	}
	if r.LedgerLost = stored == nil; r.LedgerLost && len(state.Keys(catalog.Publications)) == 0 {
		if err := s.dropTables(ctx); err != nil {
			return err
		}
	}
	deployment, err := catalog.Reset(state, s.Env.Project)
	if err != nil {
		return err
	}
	entries := []store.Record{deployment}
	for _, d := range s.Env.Project.Dimensions { // a dimension without any is looked up in the lake
		for _, key := range state.Keys(catalog.Snapshots(d.Name)) {
			entries = append(entries, ledger.Delete(key))
		}
	}
	if err := s.Env.Ledger.Write(ctx, entries...); err != nil {
		return err
	}
	return s.queueDays(ctx, r)
}

// dropTables removes rows that nothing names any more, and that nothing else would remove.
func (s *Server) dropTables(ctx context.Context) error {
	contents, err := s.Env.Warehouse.Contents(ctx)
	for id := range contents {
		err = errors.Join(err, s.Env.Warehouse.Drop(ctx, id))
	}
	return err
}

// queueDays stands in for publications that were lost. It records, without tables, the
// ended days that the schedule would publish anyway, and those with late or backfilled
// events, since a backfill publishes its days. Batch then fills them before anything answers.
func (s *Server) queueDays(ctx context.Context, r *Repaired) error {
	project, dimensions, computable := s.Env.Project, dim.New(s.Env), true
	for _, d := range project.Dimensions {
		snapshots, err := dimensions.Snapshots(ctx, d)
		if err != nil {
			return err
		}
		computable = computable && len(snapshots) > 0
	}
	view, late := catalog.View{State: s.Env.Ledger.State()}, map[calendar.Day]bool{}
	for _, src := range project.Sources {
		holdings, err := ingest.Holdings(ctx, s.Env.Lake, project, src.Name)
		if err != nil {
			return err
		}
		for day, files := range holdings.Days {
			late[day] = late[day] || slices.ContainsFunc(files, func(f source.File) bool { return f.Late > 0 })
		}
	}
	now := s.Env.Now().UnixMicro()
	var entries []store.Record
	for _, day := range slices.Sorted(maps.Keys(late)) {
		switch published, err := view.Publication(day); {
		case err != nil:
			return err
		case published != nil || day >= project.Zone.DayOf(now):
		case computable && (late[day] || project.Batch.Cron != ""):
			r.Queued = append(r.Queued, day)
			entries = append(entries, ledger.Put(catalog.PublicationKey(day), catalog.Publication{Day: day, At: now, Tables: map[string]catalog.Published{}}))
		default:
			r.Unpublished = append(r.Unpublished, day)
		}
	}
	return s.Env.Ledger.Write(ctx, entries...)
}
