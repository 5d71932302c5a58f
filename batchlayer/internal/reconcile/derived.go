package reconcile

import (
	"context"

	"github.com/tideline-data/tideline/batchlayer/internal/inputs"
	"github.com/tideline-data/tideline/batchlayer/internal/spill"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/base/memory"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/operator"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/tableread"
)

// leastDerivedMemory is what a derived model, which cannot spill, may always use.
const leastDerivedMemory = 256 << 20

// compareDerived computes a model from each version of its parents' day.
func (a *audit) compareDerived(ctx context.Context, t *plan.Table, into *Model) error {
	axis, divisible := tableread.AxisOf(a.view.Live.Plan, t), false
	t.Root.Walk(func(n *plan.Node) { divisible = divisible || t.Time >= 0 && n.Read != nil && axis.Narrows(n) })
	dimensions := inputs.NewChoices(nil, a.engine.Dimensions.ForBatch)
	return a.pieces(t, into, divisible, func(version int, span tableread.Range, emit emitFunc) error {
		return deriver{a, a.view.Live.Plan, version, dimensions}.read(ctx, t, span, emit)
	}).compare(tableread.Always)
}

// deriver reads one version of any model. Rows come in an order that follows from
// their values, so that a ranking breaks ties alike in every version.
type deriver struct {
	*audit
	project    *plan.Project
	version    int
	dimensions *inputs.Choices
}

func (d deriver) read(ctx context.Context, t *plan.Table, span tableread.Range, emit emitFunc) error {
	if t.Kind != plan.Derived {
		return d.readStored(ctx, t, span, emit)
	}
	axis := tableread.AxisOf(d.project, t)
	span, where := axis.Choose(span, nil)
	if span.From == calendar.Earliest && len(where) == 1 { // the first piece also has the rows with no time
		timeless := plan.Expr{Type: column.BoolType, Func: "is_null", Args: where[0].Args[:1]}
		where[0] = plan.Expr{Type: column.BoolType, Func: "or", Args: []plan.Expr{where[0], timeless}}
	}
	emit, err := operator.Where(where, d.project.Zone, emit)
	if err != nil {
		return err
	}
	rows, err := operator.Run(ctx, t.Root, d.project.Zone, memory.NewBudget(max(d.engine.Memory, leastDerivedMemory)), axis.Parents(span, d.readNode))
	if err != nil {
		return err
	}
	return emit(inOrder(rows))
}

func (d deriver) readNode(ctx context.Context, n *plan.Node, span tableread.Range, _ operator.Hints, emit emitFunc) error {
	dimensions := inputs.Dimensions{Engine: d.engine, Project: d.project, Holdings: d.holdings, Snapshots: d.dimensions}
	if found, err := dimensions.Read(ctx, n, emit); found {
		return err
	}
	parent := d.project.Table(n.Read.Table)
	if parent == nil {
		return diag.New(diag.BadQuery, "it reads %q, which has no rows in either layer", n.Read.Table)
	}
	return d.read(ctx, parent, span, inputs.Picking(parent.Columns, n.Fields, emit))
}

// readStored holds one part of a table at a time.
func (d deriver) readStored(ctx context.Context, t *plan.Table, span tableread.Range, emit emitFunc) error {
	for _, part := range d.parts() {
		blocks, rows := d.blocksOf(part, t, d.version), column.NewBatch(column.Types(t.Columns))
		keep := func(b *column.Batch) error { spill.Keep(rows, b, b.Sel); return nil }
		if t.Hop != nil { // its windows are in order already, and too many to hold
			keep = emit
		}
		err := d.finish(ctx, t, blocks, span, nil, keep)
		if err == nil && rows.Len() > 0 {
			err = emit(inOrder(rows))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func inOrder(rows *column.Batch) *column.Batch { return operator.Sort(rows, nil) }
