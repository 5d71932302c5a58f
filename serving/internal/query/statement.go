package query

import (
	"context"

	"github.com/tideline-data/tideline/internal/base/memory"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/operator"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/tableread"
	"github.com/tideline-data/tideline/models"
	"github.com/tideline-data/tideline/serving/internal/answer"
)

// Describe returns the columns of a SELECT. It gives a type to each argument whose place calls for one.
func (e *Engine) Describe(sql string, arguments []models.Argument) ([]column.Field, error) {
	_, root, err := e.compile(sql, arguments)
	if err != nil {
		return nil, err
	}
	return root.Fields, nil
}

func (e *Engine) compile(sql string, arguments []models.Argument) (reading, *plan.Node, error) {
	r, err := e.begin(catalog.Merged)
	if err != nil {
		return r, nil, err
	}
	root, err := models.CompileCall(r.project, sql, &models.Call{Now: r.now, Arguments: arguments})
	return r, root, err
}

// Stream runs a SELECT, and passes its rows to emit as they come, on loan. Their number has no bound.
func (e *Engine) Stream(ctx context.Context, sql string, arguments []models.Argument, emit func(*column.Batch) error) (answer.Context, error) {
	r, root, err := e.compile(sql, arguments)
	if err != nil {
		return answer.Context{}, err
	}
	r.inputs = newInputs()
	e.metrics.computed.Inc()
	err = e.limited(ctx, func(ctx context.Context, budget *memory.Budget) error {
		r.budget = budget
		return operator.Stream(ctx, root, r.zone, budget, func(ctx context.Context, node *plan.Node, hints operator.Hints, emit emitFunc) error {
			return r.readNode(ctx, node, tableread.Always, hints, emit)
		}, emit)
	})
	if err != nil {
		return answer.Context{}, err
	}
	return r.describe(ctx), nil
}
