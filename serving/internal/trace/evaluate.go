package trace

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/flow"
	"github.com/tideline-data/tideline/internal/exec/operator"
	"github.com/tideline-data/tideline/internal/exec/state"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/tableread"
)

// stateBytes is what a step's state may hold in memory before it goes to disk.
const stateBytes = 32 << 20

// node is a step of a plan in which the models that it reads are spelled out.
type node struct {
	*plan.Node
	inputs []*node
	// whole is set for a step that sees its whole input, and is no stream's.
	whole bool
	// A leaf has read, which gives the rows that a demand chooses and, row for row, what identifies
	// them. traced has the identities that were found to be behind the chosen rows.
	read   func(context.Context, demand) (rows, identities *column.Batch, err error)
	traced *rowSet
}

// result is a node's rows: exactly those that a demand chooses.
type result struct {
	*node
	demand demand
	from   []*result
	rows   *column.Batch
	// all is rows, and whatever else came of the inputs. That may be wrong.
	all        *column.Batch
	identities *column.Batch
	// wanted marks the rows that are behind the chosen ones.
	wanted []bool
}

// evaluate computes the rows of n that d chooses, from as few as it can.
func (t *Tracer) evaluate(ctx context.Context, n *node, d demand) (*result, error) {
	if n.read != nil {
		rows, identities, err := n.read(ctx, d)
		if err == nil && t.replaying && n.traced != nil {
			rows = where(rows, func(row int32) bool { return n.traced.has(identities.Cols, row) })
		}
		return &result{node: n, demand: d, rows: rows, all: rows, identities: identities}, err
	}
	switch _, keyed := n.Step().Keys(0); {
	case keyed && len(n.inputs) == 1:
		return t.partitions(ctx, n, d)
	case joinOf(n) != nil || n.AsOf != nil:
		return t.pairs(ctx, n, d)
	}
	from := make([]*result, len(n.inputs))
	for side, input := range n.inputs {
		below, err := t.through(d, separate(n, side))
		if n.Filter != nil {
			below = below.and(t.satisfying(n.Filter.Conjuncts(), n.Fields))
		}
		if err == nil {
			from[side], err = t.evaluate(ctx, input, below)
		}
		if err != nil {
			return nil, err
		}
	}
	return t.apply(ctx, n, d, from...)
}

// apply runs n's own step.
func (t *Tracer) apply(ctx context.Context, n *node, d demand, from ...*result) (r *result, err error) {
	r = &result{node: n, demand: d, from: from}
	inputs := make([]*column.Batch, len(from))
	for side, input := range from {
		inputs[side] = input.rows
	}
	switch {
	case n.whole:
		r.all, err = t.runWhole(ctx, n.Node, inputs)
	case n.Filter != nil || n.Project != nil || n.Lookup != nil:
		r.all, err = t.runInPlace(ctx, n.Node, inputs[0])
	default:
		r.all, err = t.runStream(ctx, n.Node, inputs)
	}
	if err == nil {
		r.rows, err = t.filter(r.all, d)
	}
	return r, err
}

func (t *Tracer) runWhole(ctx context.Context, n *plan.Node, inputs []*column.Batch) (*column.Batch, error) {
	alone := *n
	alone.Inputs = nil
	for _, input := range n.Inputs {
		alone.Inputs = append(alone.Inputs, &plan.Node{Fields: input.Fields, Read: &plan.Read{Table: "input"}})
	}
	return operator.Run(ctx, &alone, t.Project.Zone, t.Memory, func(_ context.Context, read *plan.Node, _ operator.Hints, emit func(*column.Batch) error) error {
		return emit(inputs[slices.Index(alone.Inputs, read)])
	})
}

// runInPlace is for the steps that answer a batch with one view of it. Their operator is
// not used again, so that view can be kept, and only its new columns take memory.
func (t *Tracer) runInPlace(ctx context.Context, n *plan.Node, input *column.Batch) (*column.Batch, error) {
	rows := column.NewBatch(column.Types(n.Fields))
	env := flow.Env{Dimensions: t.Dimensions, Snapshot: t.Snapshot}
	err := flow.RunStep(ctx, t.Project, n, env, []*column.Batch{input}, operator.SinkFunc(func(b *column.Batch) error {
		rows = b
		added := slices.DeleteFunc(slices.Clone(b.Cols), func(v *column.Vector) bool { return slices.Contains(input.Cols, v) })
		return t.held.Add(tableread.Size(&column.Batch{Cols: added, Sel: b.Sel}))
	}))
	return rows, err
}

func (t *Tracer) runStream(ctx context.Context, n *plan.Node, inputs []*column.Batch) (_ *column.Batch, err error) {
	store, err := state.OpenTemporary(state.Options{Dir: t.Scratch, Memory: stateBytes})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	signed := operator.NewRows(column.Types(n.Fields), t.held)
	env := flow.Env{Dimensions: t.Dimensions, Snapshot: t.Snapshot, State: store}
	err = flow.RunStep(ctx, t.Project, n, env, inputs, operator.SinkFunc(func(b *column.Batch) error { return cmp.Or(ctx.Err(), signed.Push(b)) }))
	if err != nil {
		return nil, err
	}
	rows := operator.Cancel(signed.Batch)
	rows.Retract = nil
	return rows, nil
}

// briefly runs work, and then gives back the memory of the rows that it made.
func (t *Tracer) briefly(work func() error) error {
	lasting := t.held
	t.held = t.Memory.Account(heldRows)
	defer func() { t.held.Release(); t.held = lasting }()
	return work()
}
