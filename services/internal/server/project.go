package server

import (
	"context"
	"maps"
	"slices"

	"github.com/tideline-data/tideline/ingest"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
	"github.com/tideline-data/tideline/models"
)

// The ledger keeps the first declaration of every source and dimension, since their data
// stays in the log and the lake when a project drops them.
const (
	sourcesFolder    = "declared/sources"
	dimensionsFolder = "declared/dimensions"
)

// Plan is the reply of GET /v1/plan.
type Plan struct {
	*plan.Project
	// Declared has every source and dimension that may have stored data.
	Declared *plan.Project `json:"declared,omitempty"`
}

// declared returns a project of every source and dimension that may have stored data.
func (s *Server) declared() (*plan.Project, error) {
	state := s.Env.Ledger.State()
	all := &plan.Project{Zone: s.Env.Project.Zone}
	d, err := ledger.Get[catalog.Deployment](state, catalog.DeploymentKey)
	if err != nil {
		return nil, err
	}
	if d != nil {
		if _, err := catalog.Read(state); err != nil {
			return nil, err
		}
		all.Zone = d.Live.Plan.Zone
		if d.Next != nil {
			addDeclarations(all, d.Next.Plan.Sources, d.Next.Plan.Dimensions)
		}
		addDeclarations(all, d.Live.Plan.Sources, d.Live.Plan.Dimensions)
	}
	sources, err := ledger.List[plan.Source](state, sourcesFolder)
	if err != nil {
		return nil, err
	}
	dimensions, err := ledger.List[plan.Dimension](state, dimensionsFolder)
	if err != nil {
		return nil, err
	}
	addDeclarations(all, byName(sources), byName(dimensions))
	for i, source := range all.Sources {
		most, err := catalog.MostPartitions(state, source.Name)
		if err != nil {
			return nil, err
		} else if most > source.Partitions {
			all.Sources[i] = new(*source)
			all.Sources[i].Partitions = most
		}
	}
	return all, nil
}

func byName[T any](all map[string]*T) (sorted []*T) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		sorted = append(sorted, all[name])
	}
	return sorted
}

// addDeclarations adds those whose names p lacks.
func addDeclarations(p *plan.Project, sources []*plan.Source, dimensions []*plan.Dimension) {
	for _, source := range sources {
		if p.Source(source.Name) == nil {
			p.Sources = append(p.Sources, source)
		}
	}
	for _, dimension := range dimensions {
		if p.Dimension(dimension.Name) == nil {
			p.Dimensions = append(p.Dimensions, dimension)
		}
	}
}

// checkProject refuses a project that the stored data cannot follow, and otherwise records
// its declarations, and those of the project that it replaces.
func (s *Server) checkProject(ctx context.Context) error {
	all, err := s.declared()
	if err != nil {
		return err
	}
	if err := models.Incompatible(all, s.Env.Project); err != nil {
		return err
	}
	for _, source := range s.Env.Project.Sources {
		if err := ingest.SettlePartitions(ctx, s.Env, source); err != nil {
			return err
		}
	}
	addDeclarations(all, s.Env.Project.Sources, s.Env.Project.Dimensions)
	state := s.Env.Ledger.State()
	var entries []store.Record
	for _, source := range all.Sources {
		entries = append(entries, ledger.Put(sourcesFolder+"/"+source.Name, source))
	}
	for _, dimension := range all.Dimensions {
		entries = append(entries, ledger.Put(dimensionsFolder+"/"+dimension.Name, dimension))
	}
	recorded := slices.Concat(state.Keys(sourcesFolder), state.Keys(dimensionsFolder))
	entries = slices.DeleteFunc(entries, func(r store.Record) bool { return slices.Contains(recorded, string(r.Key)) })
	if len(entries) == 0 {
		return nil
	}
	return s.Env.Ledger.Write(ctx, entries...)
}

// deploy asks for the process's project, unless that would undo a later one unasked. Only
// Kafka can be shared, so a process with the embedded log always follows its files.
func (s *Server) deploy(ctx context.Context) error {
	if s.config.Stores.Kafka == "" || s.config.Rollback || !s.Speed.Superseded() {
		return s.Speed.Deploy(ctx)
	}
	s.outdatedAt = s.Env.Now()
	s.Env.Logger.Warn("not deploying the project", "reason", supersededReason)
	return nil
}

const supersededReason = "a later version of the project has replaced them, and stays; restart with the current files, or with --rollback to go back to these"

// supersededFiles reports the deployment that this process did not make, until another makes it.
func (s *Server) supersededFiles() []retry.Failure {
	if s.outdatedAt.IsZero() || !s.Speed.Superseded() {
		return nil
	}
	return []retry.Failure{{What: "deploy the project's files", Since: s.outdatedAt, Kind: diag.Conflict, Error: supersededReason}}
}
