package flow

import (
	"context"
	"slices"

	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/operator"
	"github.com/tideline-data/tideline/internal/sql/expr"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// RunStep gives next the signed rows of one step of a stream, on the whole of its inputs. Rows
// on which an expression fails are left out. Of env it uses Dimensions, Snapshot and an empty State.
func RunStep(ctx context.Context, p *plan.Project, n *plan.Node, env Env, inputs []*column.Batch, next operator.Sink) error {
	b := builder{Task: &Task{graph: &Graph{project: p}, env: env, used: map[string]bool{}}}
	ignore := func(*column.Batch, *expr.Failures) error { return nil }
	sinks, queues, err := b.step(ctx, &plan.Table{Root: n}, n, ignore, next)
	if err == nil && n.Group != nil {
		sinks[0], err = operator.NewPartial(n.Group, n.Inputs[0].Retracts, p.Zone, ignore, sinks[0])
	}
	if err != nil {
		return err
	}
	b.queues = queues
	for side, rows := range slices.Backward(inputs) { // a left row then finds its partners at once
		if err := b.push(sinks[side], rows); err != nil {
			return err
		}
		if _, err := b.Work(func() bool { return ctx.Err() != nil }); err != nil {
			return err
		}
	}
	return ctx.Err()
}
