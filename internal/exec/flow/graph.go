// Package flow wires a plan's streams into operators. A runner feeds a Task with
// events, carries rows between tasks where a step needs them by key, and takes
// the stored rows that come out. The speed and the batch layer are two such
// runners. A runner that has all of a keyed step's input may compute it itself.
package flow

import (
	"fmt"
	"slices"

	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/operator"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// Options says how a runner lays out its tasks.
type Options struct {
	// Tasks, if not 0, promises that there are this many tasks, that task n reads
	// partition n of every source, and that exchanges use column.Scatter. Rows
	// that are already in the right task then skip the exchange.
	Tasks int
	// Publish adds the steps that the written tables need for their topics.
	Publish bool
}

// Graph is the static shape of a flow. It is read-only.
type Graph struct {
	Sources   []source.Request
	Exchanges []Exchange
	// Stages is one more than the greatest Stage of an exchange, or 0.
	Stages int

	project   *plan.Project
	options   Options
	tables    []*plan.Table // parents first
	written   map[*plan.Table]bool
	upserts   map[*plan.Table]*plan.Node
	names     map[*plan.Node]string
	exchanges map[inlet]int
	depth     map[*plan.Node]int // the stages before a node's output
	steps     int
}

// inlet is one input of a node.
type inlet struct {
	node *plan.Node
	side int
}

// Exchange carries rows to one side of a keyed step. Rows with equal Keys must
// reach the same task. The exchanges of a stage are fed by sources and by the
// steps of lower stages.
type Exchange struct {
	// ID stays the same for as long as its table's hash does.
	ID          string
	Step        int
	Side, Stage int
	Table       *plan.Table
	Node        *plan.Node // the step
	// Types are those of the step's input, but a group is sent partial states.
	Types []column.Type
	Keys  []int
	Time  int // or -1
}

// Compile returns the flow that writes the given tables of p. Derived tables
// among them are passed over.
func Compile(p *plan.Project, tables []*plan.Table, o Options) *Graph {
	g := &Graph{
		project: p, options: o, written: map[*plan.Table]bool{}, upserts: map[*plan.Table]*plan.Node{},
		names: map[*plan.Node]string{}, exchanges: map[inlet]int{}, depth: map[*plan.Node]int{},
	}
	for _, t := range tables {
		if t.Kind == plan.Derived {
			continue
		}
		t = p.Table(t.Name)
		g.written[t] = true
		g.addTable(t)
		if o.Publish && t.Publish != "" && t.PublishKey != nil {
			g.upserts[t] = upserts(t)
			g.addSteps(t, g.upserts[t], "publish/")
		}
	}
	return g
}

// Tables lists the tables that run: those written and their ancestors.
func (g *Graph) Tables() []*plan.Table { return g.tables }

func (g *Graph) addTable(t *plan.Table) {
	if !slices.Contains(g.tables, t) {
		g.addSteps(t, t.Root, "")
		g.tables = append(g.tables, t)
	}
}

func (g *Graph) addSteps(t *plan.Table, root *plan.Node, part string) {
	count := 0
	root.Walk(func(n *plan.Node) {
		g.names[n] = fmt.Sprintf("table/%s/%s%d/", t.Name, part, count)
		count++
		for _, input := range n.Inputs {
			g.depth[n] = max(g.depth[n], g.depth[input])
		}
		if n.Read != nil {
			g.addRead(n)
		}
		g.addExchanges(t, n)
	})
}

func (g *Graph) addRead(n *plan.Node) {
	if parent := g.project.Table(n.Read.Table); parent != nil {
		g.addTable(parent)
		g.depth[n] = g.depth[parent.Root]
		return
	}
	s := g.project.Source(n.Read.Table)
	at := g.sourceIndex(s.Name)
	if at < 0 {
		at, g.Sources = len(g.Sources), append(g.Sources, source.Request{Source: s})
	}
	wanted := column.Names(n.Fields)
	if !s.ChangeLog() {
		wanted = append([]string{s.Time}, wanted...)
	}
	if deduplicated(s) {
		wanted = slices.Concat(wanted, s.ID, s.Key)
	}
	fields := readable(s)
	for _, c := range positions(fields, wanted) {
		if name := fields[c].Name; !slices.Contains(g.Sources[at].Columns, name) {
			g.Sources[at].Columns = append(g.Sources[at].Columns, name)
		}
	}
}

// deduplicated reports whether a source's repeats are dropped as they are read. A change log's are versions.
func deduplicated(s *plan.Source) bool { return len(s.ID) > 0 && !s.ChangeLog() }

// readable lists the columns that can be asked of a source.
func readable(s *plan.Source) []column.Field {
	if s.ChangeLog() {
		return append(s.WithLineage(), plan.ChangeFields()...)
	}
	return s.WithLineage()
}

func requested(r source.Request) []column.Field {
	var fields []column.Field
	all := readable(r.Source)
	for _, c := range positions(all, r.Columns) {
		fields = append(fields, all[c])
	}
	return fields
}

func (g *Graph) sourceIndex(name string) int {
	return slices.IndexFunc(g.Sources, func(r source.Request) bool { return r.Source.Name == name })
}

// keyColumns returns the columns by which a keyed step takes the rows of an input.
func keyColumns(n *plan.Node, side int) (columns []int, keyed bool) {
	keys, keyed := n.Step().Keys(side)
	if n.Group != nil { // it is sent partial states, which start with the keys' values
		return plan.UpTo(len(keys)), keyed
	}
	for _, key := range keys {
		columns = append(columns, key.Column)
	}
	return columns, keyed
}

func (g *Graph) addExchanges(t *plan.Table, n *plan.Node) {
	if _, keyed := n.Step().Keys(0); !keyed {
		return
	}
	stage := g.depth[n]
	for side, input := range n.Inputs {
		keys, _ := keyColumns(n, side)
		e := Exchange{
			ID: fmt.Sprintf("%s%d", g.names[n], side), Step: g.steps, Side: side, Stage: stage,
			Table: t, Node: n, Types: column.Types(input.Fields), Keys: keys, Time: input.Time,
		}
		if n.Group != nil {
			e.Types, e.Time = operator.PartialTypes(n.Group), -1
		}
		if exprs, _ := n.Step().Keys(side); g.options.Tasks == 1 || g.placedByExprs(input, exprs) {
			continue
		}
		g.exchanges[inlet{n, side}], g.Exchanges = len(g.Exchanges), append(g.Exchanges, e)
		g.depth[n], g.Stages = stage+1, max(g.Stages, stage+1)
	}
	g.steps++
}

// placedBy reports whether each row of n is made in the task that owns its
// values of the given columns.
func (g *Graph) placedBy(n *plan.Node, columns []int) bool {
	if g.options.Tasks == 0 || len(columns) == 0 || slices.Max(columns) >= len(n.Fields) {
		return false
	}
	if n.Read != nil {
		return g.readPlacedBy(n, columns)
	}
	step := n.Step()
	if keys, keyed := keyColumns(n, 0); keyed {
		return slices.Equal(keys, columns) && step.Separates(columns[0])
	}
	copied := make([][]int, len(n.Inputs))
	for _, c := range columns {
		for _, from := range step.Origins(c) {
			copied[from.Input] = append(copied[from.Input], from.Column)
		}
	}
	for i, input := range n.Inputs {
		if len(copied[i]) < len(columns) || !g.placedBy(input, copied[i]) {
			return false
		}
	}
	return true
}

func (g *Graph) placedByExprs(n *plan.Node, exprs []plan.Expr) bool {
	var columns []int
	for _, e := range exprs {
		if !e.IsColumn() {
			return false
		}
		columns = append(columns, e.Column)
	}
	return g.placedBy(n, columns)
}

func (g *Graph) readPlacedBy(n *plan.Node, columns []int) bool {
	parent := g.project.Table(n.Read.Table)
	if parent != nil {
		read, inParent := columnsRead(n, parent.Root.Fields), make([]int, len(columns))
		for i, c := range columns {
			inParent[i] = read[c]
		}
		return g.placedBy(parent.Root, inParent)
	}
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = n.Fields[c].Name
	}
	s := g.project.Source(n.Read.Table)
	key := s.Index(s.Key...)
	// A change log is partitioned by its id, and was by its key in version 1 of the log's records.
	return s.Partitions == g.options.Tasks && !s.Raised && slices.Equal(s.Index(names...), key) && (!s.ChangeLog() || slices.Equal(s.Index(s.ID...), key))
}

// columnsRead finds a Read's fields among those of its table.
func columnsRead(n *plan.Node, fields []column.Field) []int {
	if slices.Equal(n.Fields, fields) {
		return plan.UpTo(len(fields))
	}
	return positions(fields, column.Names(n.Fields))
}

func positions(fields []column.Field, names []string) []int {
	at := make([]int, len(names))
	for i, name := range names {
		at[i] = column.Find(fields, name)
	}
	return at
}
