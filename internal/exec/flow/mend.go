package flow

import (
	"slices"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/operator"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// Removal is how a source has changed.
type Removal struct {
	Source string
	// Whole is that of the source.Revision.
	Whole string
	// Unknown is set if nothing can tell which events have gone.
	Unknown bool
}

// Mends reports whether all steps between a source and a table can take the source's events back, though the
// plan says that it never does. Those that keep only a summary of their input can if whole keys of theirs go.
func Mends(p *plan.Project, t *plan.Table, r Removal) bool {
	if !slices.Contains(t.Sources, r.Source) {
		return true
	}
	root := t.Root
	if t.PublishKey != nil {
		root = upserts(t)
	}
	_, all := mender{p, r}.steps(t, root)
	return all && !r.Unknown
}

type mender struct {
	project *plan.Project
	Removal
}

// steps reports whether n depends on the source, and whether all steps up to n that do can take rows back.
func (m mender) steps(t *plan.Table, n *plan.Node) (depends, all bool) {
	if n.Read != nil {
		if parent := m.project.Table(n.Read.Table); parent != nil {
			return m.steps(parent, parent.Root)
		}
		return n.Read.Table == m.Source, true
	}
	all = true
	for _, input := range n.Inputs {
		reads, mends := m.steps(t, input)
		depends, all = depends || reads, all && mends
	}
	return depends, all && (!depends || keepsItsInput(t, n) || m.losesWholeKeys(n))
}

func (m mender) losesWholeKeys(n *plan.Node) bool {
	if m.Whole == "" || n.Group == nil && n.First == nil && n.Session == nil {
		return false
	}
	keys, _ := n.Step().Keys(0)
	return slices.ContainsFunc(keys, func(key plan.Expr) bool { return key.IsColumn() && m.copiesWhole(n.Inputs[0], key.Column) })
}

// copiesWhole reports whether a column is the source's Whole, and each row of n depends on one event alone.
func (m mender) copiesWhole(n *plan.Node, c int) bool {
	if n.Read != nil {
		if parent := m.project.Table(n.Read.Table); parent != nil {
			return m.copiesWhole(parent.Root, columnsRead(n, parent.Root.Fields)[c])
		}
		return n.Fields[c].Name == m.Whole
	}
	from := n.Step().Origins(c)
	return (n.Filter != nil || n.Project != nil || n.Unnest != nil) && len(from) == 1 && m.copiesWhole(n.Inputs[0], from[0].Column)
}

func keepsItsInput(t *plan.Table, n *plan.Node) bool {
	switch {
	case n.Group != nil, n.First != nil:
		return n.Inputs[0].Retracts
	case n.Session != nil:
		grouped, _ := groupedSession(t)
		return grouped != n
	}
	return !n.Step().KeepsState() || n.StreamJoin != nil || n.AsOf != nil || n.Window != nil || n.Process != nil || n.Lookup != nil
}

// mending is what a task does with rows between Mend and Resume.
type mending struct {
	skipped  map[*plan.Table]bool
	pass     source.Pass
	outdated func(*plan.Table, calendar.Day)
}

// Mend prepares for PushDifference, here or in another task. Until Resume, no row is written:
// outdated is told the day of each. Tables for which Mends is false take no rows at all.
func (t *Task) Mend(removals []Removal, pass source.Pass, outdated func(*plan.Table, calendar.Day)) {
	t.mending = mending{skipped: map[*plan.Table]bool{}, pass: pass, outdated: outdated}
	for _, table := range t.graph.tables {
		t.mending.skipped[table] = slices.ContainsFunc(removals, func(r Removal) bool { return !Mends(t.graph.project, table, r) })
	}
}

// Resume ends what Mend began. No rows may be waiting.
func (t *Task) Resume() { t.mending = mending{} }

// Mending reports whether, since Mend, any table takes the events of Graph.Sources[i].
func (t *Task) Mending(i int) bool {
	return slices.ContainsFunc(t.graph.tables, func(table *plan.Table) bool {
		return !t.mending.skipped[table] && slices.Contains(table.Sources, t.graph.Sources[i].Source.Name)
	})
}

// PushDifference takes what a source.Reviser gives for Graph.Sources[i].
func (t *Task) PushDifference(i int, b *column.Batch) error {
	if dedupe, ok := t.sources[i].(*operator.Dedupe); ok && b.Retract != nil {
		return t.push(operator.SinkFunc(dedupe.Forget), b)
	}
	return t.push(t.sources[i], b)
}

// unlessSkipped guards an input of a table.
func (t *Task) unlessSkipped(table *plan.Table, next operator.Sink) operator.Sink {
	return operator.SinkFunc(func(b *column.Batch) error {
		if t.mending.skipped[table] {
			return nil
		}
		return next.Push(b)
	})
}
