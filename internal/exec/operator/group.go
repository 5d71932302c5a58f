package operator

import (
	"cmp"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/state"
	"github.com/tideline-data/tideline/internal/sql/agg"
	"github.com/tideline-data/tideline/internal/sql/expr"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// PartialTypes lists the columns that NewPartial gives: a grouping's keys and its unfinished states.
func PartialTypes(g *plan.Grouping) (types []column.Type) {
	for _, key := range g.Keys {
		types = append(types, key.Type)
	}
	for _, part := range g.Parts {
		types = append(types, part.StoredType())
	}
	return types
}

// NewPartial is the half of a Group that comes before the shuffle: it folds each batch into states.
// Those are signed if the input retracts. Otherwise rows that are withdrawn give states that are marked so.
func NewPartial(g *plan.Grouping, retracts bool, zone *calendar.Zone, report Reporter, next Sink) (Sink, error) {
	grouper, err := agg.NewGrouper(g, zone)
	var failed expr.Failures
	return SinkFunc(func(b *column.Batch) error {
		rows, emit := b, next.Push
		if !retracts && withdrawn(b) {
			rows, emit = inverse(b), func(states *column.Batch) error { return next.Push(inverse(states)) }
		}
		if err := grouper.Push(rows, &failed); err != nil {
			return err
		}
		if _, err := report.sift(b, nil, &failed); err != nil {
			return err
		}
		return grouper.Drain(false, emit)
	}), err
}

// The times under which a group's entries are kept. The row that it gave is kept too,
// because a sum of doubles need not finish twice to the same last digit. A row whose
// sum overflows is reported in place of being given.
const givenRow, storedStates, failedRow = 0, 1, 2

// group merges partial states into those that it keeps, and replaces the groups' rows.
type group struct {
	changes
	keyCount int
	counted  bool // whether a group exists only while its first state is not zero
	merger   *agg.Merger
	finisher *agg.Merger
	table    *state.Table
	stored   *column.Batch
	given    map[string]state.Entry // by key
	failed   expr.Failures
	out      *output
	failures *output
}

// NewGroup returns the operator of a Group. It takes what NewPartial gives.
func NewGroup(n *plan.Node, tables Tables, report Reporter, next Sink) Stateful {
	types, keys := PartialTypes(n.Group), len(n.Group.Keys)
	return &group{
		keyCount: keys, counted: n.Inputs[0].Retracts, table: tables("groups"), stored: column.NewBatch(types), given: map[string]state.Entry{},
		merger: agg.NewMerger(types[:keys], n.Group.States()), finisher: agg.NewMerger(types[:keys], n.Group.States()),
		out: newOutput(n.Fields, next), failures: newOutput(n.Fields, SinkFunc(report.overflow)),
	}
}

// Apply implements Stateful.
func (g *group) Apply(_ int, b *column.Batch) (*column.Batch, error) {
	g.group(b, b.Cols[:g.keyCount])
	for i, key := range g.keys {
		g.prefetch(i, givenRow, failedRow, g.table)
		if err := g.take(key); err != nil {
			return nil, err
		}
	}
	if g.stored.SelectAll(g.stored.N); !withdrawn(b) {
		if err := cmp.Or(g.merger.Push(g.stored), g.merger.Push(b)); err != nil {
			return nil, err
		}
	}
	g.stored.Reset()
	if err := g.merger.Drain(false, g.keep); err != nil {
		return nil, err
	}
	if err := g.finisher.Finish(&g.failed, g.replace); err != nil {
		return nil, err
	}
	for key, row := range g.given { // those that have lost their last row
		if err := g.give(key, row, -1); err != nil {
			return nil, err
		}
	}
	clear(g.given)
	return nil, cmp.Or(g.failures.finish(), g.out.finish())
}

// take moves a group's states out of the table, and notes the row that it gave.
func (g *group) take(key string) (err error) {
	if g.entries, err = readRange(g.entries[:0], g.table, key, givenRow, failedRow); err != nil {
		return err
	}
	for _, e := range g.entries {
		if e.Time != storedStates {
			g.given[key] = state.Entry{Time: e.Time, Value: e.Value}
			continue
		}
		for range e.Weight {
			if err := g.decode(key, e.Value, g.stored); err != nil {
				return err
			}
			g.stored.N++
		}
		if err := g.table.Add(key, negated(e)); err != nil {
			return err
		}
	}
	return nil
}

func (g *group) decode(key, value string, into *column.Batch) error {
	if err := readRow(key, into.Cols[:g.keyCount]); err != nil {
		return err
	}
	return readRow(value, into.Cols[g.keyCount:])
}

func (g *group) keep(merged *column.Batch) error {
	if g.counted {
		merged = agg.Uncancelled(merged, g.keyCount)
	}
	for _, row := range merged.Sel {
		e := state.Entry{Time: storedStates, Value: g.encode(merged.Cols[g.keyCount:], row), Weight: 1}
		if err := g.table.Add(g.encode(merged.Cols[:g.keyCount], row), e); err != nil {
			return err
		}
	}
	return g.finisher.Push(merged)
}

func (g *group) replace(finished *column.Batch) error {
	for _, row := range finished.Sel {
		if g.counted && finished.Cols[g.keyCount].Ints[row] == 0 {
			continue
		}
		key, is := g.encode(finished.Cols[:g.keyCount], row), state.Entry{Time: givenRow, Value: g.encode(finished.Cols[g.keyCount:], row)}
		if g.failed.Has(row) {
			is.Time = failedRow
		}
		was, had := g.given[key]
		if delete(g.given, key); had && was == is {
			continue
		}
		if err := g.give(key, was, -boolean(had)); err != nil {
			return err
		}
		if err := g.give(key, is, 1); err != nil {
			return err
		}
	}
	return nil
}

func (g *group) give(key string, row state.Entry, weight int64) error {
	if weight == 0 {
		return nil
	}
	row.Weight = weight
	if err := g.table.Add(key, row); err != nil {
		return err
	}
	to := g.out
	if row.Time == failedRow {
		to = g.failures
	}
	return to.give(weight, func() error { return g.decode(key, row.Value, to.Batch) })
}
