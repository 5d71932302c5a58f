package control

import (
	"context"
	"slices"

	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/speed/internal/job"
)

// barrier finds when a job has made visible all that its sources held at one
// moment, with the snapshots that were then in force.
type barrier struct {
	job     string
	ends    map[string][]int64
	request int64
}

func newBarrier(ctx context.Context, env Env, view catalog.View, spec job.Spec) (*barrier, error) {
	request, err := view.CutRequest()
	if err != nil {
		return nil, err
	}
	b := &barrier{job: spec.ID, request: request.ID}
	b.ends, _, err = ends(ctx, env, spec.Plan, spec.Tables...)
	return b, err
}

func (b *barrier) passed(view catalog.View) (bool, error) {
	if cut, err := ledger.Get[catalog.Cut](view.State, catalog.CutKey(b.job)); cut == nil || cut.Request < b.request {
		return false, err
	}
	progress, err := view.Progress(b.job)
	spec, found := job.Find(view.Deployment, b.job)
	for _, t := range spec.Tables { // it reads no further for those that have left it since
		if slices.ContainsFunc(t.Sources, func(name string) bool { return !progress.Reached(name, b.ends[name]) }) {
			return false, err
		}
	}
	return found && err == nil, err
}
