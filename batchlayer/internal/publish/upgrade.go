package publish

import (
	"context"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/sql/usercode"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
)

// checkRunnable refuses a plan of an earlier format, whose steps meant something else, or of other Go code.
func checkRunnable(p *plan.Project) error {
	if p.Version == plan.Version {
		return usercode.Check(p)
	}
	return diag.New(diag.Waiting, "the deployed models were compiled by an earlier release").
		WithHint("start this release with the speed role, which rebuilds them")
}

// awaitUpgrade waits while the live plan cannot be run and its successor is being built.
// The caller must not have its turn yet, since Fill takes part in that.
func (p *Publisher) awaitUpgrade(ctx context.Context, o Order) error {
	v, err := p.View(ctx)
	if err != nil || checkRunnable(v.Live.Plan) == nil {
		return err
	}
	o.say("waiting for the models of the earlier build to be rebuilt")
	_, err = p.env.Ledger.Await(ctx, func(state *ledger.State) (bool, error) {
		v, err := catalog.Read(state)
		if err != nil || v.Next != nil && checkRunnable(v.Next.Plan) == nil {
			return false, err
		}
		return true, checkRunnable(v.Live.Plan)
	})
	return err
}
