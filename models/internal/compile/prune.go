package compile

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// pruner copies a tree of nodes without the columns that nothing needs. The copy
// shares no node with anything else, even where a WITH query is read twice.
type pruner struct{ stream bool }

// pruneAll keeps all the columns of root, with their names.
func pruneAll(root *plan.Node, stream bool) *plan.Node {
	n, _ := pruner{stream: stream}.exactly(root, needs{}.add(plan.UpTo(len(root.Fields))...))
	if slices.Equal(n.Fields, root.Fields) && n.Time == root.Time {
		return n
	}
	if n.Project == nil {
		n = &plan.Node{Inputs: []*plan.Node{n}, Retracts: n.Retracts, Project: &plan.Compute{Exprs: refsTo(n.Fields)}}
	}
	n.Fields, n.Time = root.Fields, root.Time
	return n
}

func refsTo(fields []column.Field) []plan.Expr { return (&relation{cols: colsOf(fields)}).refs() }

func pruneAggregate(t *plan.Table, root *plan.Node, day int) {
	var m moves
	t.Root, m = pruner{stream: true}.prune(root, groupingNeeds(t.Grouping).add(day))
	t.Grouping, t.Day = m.grouping(t.Grouping), m[day]
}

func groupingNeeds(g *plan.Grouping) needs { return needs{}.addExprs(groupInputs(g.Keys, g.Parts)...) }

func (m moves) grouping(g *plan.Grouping) *plan.Grouping {
	return &plan.Grouping{Keys: each(g.Keys, m.expr), Parts: each(g.Parts, func(p plan.Part) plan.Part { return mapPart(p, m.expr) })}
}

// complete adds what every node keeps: a stream its Time, any other one column.
func (p pruner) complete(n *plan.Node, need needs) needs {
	need = need.within(0, len(n.Fields))
	if p.stream && n.Time >= 0 {
		need.add(n.Time)
	} else if len(need) == 0 && len(n.Fields) > 0 {
		need.add(0)
	}
	return need
}

// exactly gives the needed columns and no others, in their order.
func (p pruner) exactly(n *plan.Node, need needs) (*plan.Node, moves) {
	kept := p.complete(n, need).list()
	input, m := p.prune(n, need)
	exprs := each(kept, func(c int) plan.Expr { return plan.Ref(m[c], n.Fields[c].Type) })
	return p.project(n, kept, input, plan.Compute{Exprs: exprs})
}

// project computes the kept columns of n from input, in as few steps as it can.
func (p pruner) project(n *plan.Node, kept []int, input *plan.Node, step plan.Compute) (*plan.Node, moves) {
	m := movesTo(kept)
	computes := func(e plan.Expr) bool { return e.Func != "" }
	if inner := input.Project; inner != nil && (!slices.ContainsFunc(inner.Exprs, computes) || !slices.ContainsFunc(step.Exprs, computes)) {
		if exprs, ok := inline(step.Exprs, inner.Exprs); ok {
			input, step = input.Inputs[0], plan.Compute{Exprs: exprs}
		}
	}
	out := &plan.Node{Inputs: []*plan.Node{input}, Retracts: n.Retracts, Project: &step}
	out.Fields = each(kept, func(c int) column.Field { return n.Fields[c] })
	out.Time = p.time(n, m)
	same := slices.EqualFunc(step.Exprs, plan.UpTo(len(input.Fields)), func(e plan.Expr, c int) bool { return e.IsColumn() && e.Column == c })
	if same && out.Time == input.Time {
		return input, m
	}
	return out, m
}

// prune gives at least the needed columns.
func (p pruner) prune(n *plan.Node, need needs) (*plan.Node, moves) {
	need = p.complete(n, need)
	out := &plan.Node{Retracts: n.Retracts}
	var m moves
	switch {
	case n.Read != nil && n.Read.RollUp != nil:
		out.Read, m = n.Read, movesTo(plan.UpTo(len(n.Fields)))
	case n.Read != nil:
		kept := byName(n.Fields, need.list())
		out.Read, m = &plan.Read{Table: n.Read.Table}, movesTo(kept)
	case n.Project != nil:
		kept := need.list()
		exprs := each(kept, func(c int) plan.Expr { return n.Project.Exprs[c] })
		input, m := p.prune(n.Inputs[0], needs{}.addExprs(exprs...))
		return p.project(n, kept, input, plan.Compute{Exprs: each(exprs, m.expr)})
	case n.Union != nil:
		out.Union, m = n.Union, movesTo(need.list())
		for _, input := range n.Inputs {
			input, _ = p.exactly(input, need)
			out.Inputs = append(out.Inputs, input)
		}
	case n.Group != nil:
		m = p.group(n, out, need)
	case n.Upsert != nil:
		return p.upsert(n, need)
	case n.AsOf != nil:
		m = p.asOf(n, out, need)
	case n.Unnest != nil:
		m = p.unnest(n, out, need)
	case n.Lookup != nil:
		m = p.lookup(n, out, need)
	case n.Join != nil:
		out.Join = &plan.Join{}
		*out.Join, m = p.join(n, out, *n.Join, need)
	case n.StreamJoin != nil:
		out.StreamJoin = new(*n.StreamJoin)
		out.StreamJoin.Join, m = p.join(n, out, n.StreamJoin.Join, need)
	default:
		m = p.passing(n, out, need)
	}
	p.describe(n, out, m)
	return out, m
}

// describe sets the Fields and the Time of a pruned copy. A column that its input
// gives, though n never saw it, keeps the input's name.
func (p pruner) describe(n, out *plan.Node, m moves) {
	if n.Union == nil && n.Group == nil {
		inputs := out.Inputs
		if marks(n) {
			inputs = inputs[:1]
		}
		for _, input := range inputs {
			out.Fields = append(out.Fields, input.Fields...)
		}
	}
	for from, to := range m {
		if to >= len(out.Fields) {
			out.Fields = append(out.Fields, make([]column.Field, to+1-len(out.Fields))...)
		}
		out.Fields[to] = n.Fields[from]
	}
	out.Time = p.time(n, m)
}

func marks(n *plan.Node) bool {
	return n.Join != nil && n.Join.Mark || n.StreamJoin != nil && n.StreamJoin.Mark
}

// time is the Time of a pruned copy.
func (p pruner) time(n *plan.Node, m moves) int {
	if !p.stream || n.Time < 0 {
		return min(n.Time, 0)
	}
	return m[n.Time]
}

// byName orders columns so that the order of their declarations does not change a plan.
func byName(fields []column.Field, columns []int) []int {
	slices.SortFunc(columns, func(a, b int) int { return cmp.Compare(fields[a].Name, fields[b].Name) })
	return columns
}

// passing prunes a step that gives its input's columns, and perhaps some more.
func (p pruner) passing(n, out *plan.Node, need needs) moves {
	var m moves
	feed := func(prune func(*plan.Node, needs) (*plan.Node, moves)) {
		out.Inputs = []*plan.Node{nil}
		out.Inputs[0], m = prune(n.Inputs[0], need)
	}
	switch {
	case n.Filter != nil:
		need.addExprs(*n.Filter)
		feed(p.prune)
		out.Filter = m.optional(n.Filter)
	case n.Session != nil:
		need.add(n.Session.Keys...)
		feed(p.exactly)
		out.Session = &plan.Session{Keys: each(n.Session.Keys, m.column), Gap: n.Session.Gap, NoEnd: !need[len(n.Fields)-1]}
	case n.First != nil:
		need.add(n.First.Keys...).addOrder(n.First.Order)
		feed(p.exactly)
		out.First = &plan.First{Keys: each(n.First.Keys, m.column), Bucket: n.First.Bucket, More: n.First.More, Order: each(n.First.Order, m.order)}
	case n.Process != nil:
		need.add(n.Process.Keys...).add(n.Process.Args...)
		feed(p.exactly)
		out.Process = &plan.Process{Name: n.Process.Name, Keys: each(n.Process.Keys, m.column), Args: each(n.Process.Args, m.column)}
	case n.Sort != nil:
		need.addOrder(n.Sort.Order)
		feed(p.exactly)
		out.Sort = &plan.Sort{Order: each(n.Sort.Order, m.order), Offset: n.Sort.Offset, Limit: n.Sort.Limit}
	default:
		w := *n.Window
		need.add(w.Partition...).add(w.Arg).addOrder(w.Order)
		if w.Frame != nil && w.Frame.Range != nil {
			need.add(w.Frame.Range.Key, w.Frame.Range.Start, w.Frame.Range.End)
		}
		feed(p.exactly)
		w.Frame = mapFrame(w.Frame, m.column)
		if w.Partition, w.Order = each(w.Partition, m.column), each(w.Order, m.order); w.Arg >= 0 {
			w.Arg = m[w.Arg]
		}
		out.Window = &w
	}
	for c := len(n.Inputs[0].Fields); c < len(n.Fields); c++ {
		m[c] = len(out.Inputs[0].Fields) + c - len(n.Inputs[0].Fields)
	}
	return m
}

func (p pruner) lookup(n, out *plan.Node, need needs) moves {
	step, split := *n.Lookup, len(n.Inputs[0].Fields)
	need.addExprs(step.Keys...).addExprs(optional(step.On)...).add(step.Day)
	input, m := p.prune(n.Inputs[0], need)
	step.Columns = nil
	for i, c := range byName(n.Fields[split:], need.within(split, len(n.Fields)).list()) {
		step.Columns, m[split+c] = append(step.Columns, n.Lookup.Columns[c]), len(input.Fields)+i
	}
	step.Keys, step.On, step.Day = each(step.Keys, m.expr), m.optional(step.On), m[step.Day]
	out.Inputs, out.Lookup = []*plan.Node{input}, &step
	return m
}

func (p pruner) join(n, out *plan.Node, step plan.Join, need needs) (plan.Join, moves) {
	split, own := len(n.Inputs[0].Fields), len(n.Inputs[0].Fields)+len(n.Inputs[1].Fields)
	if step.Mark {
		need, own = need.within(0, split), split
	}
	m, rightMoves := p.sides(n, out, need.addExprs(optional(step.On)...), step.LeftKeys, step.RightKeys)
	step.LeftKeys, step.RightKeys, step.On = each(step.LeftKeys, m.column), each(step.RightKeys, rightMoves.column), m.optional(step.On)
	given := len(out.Inputs[0].Fields)
	if step.Mark {
		maps.DeleteFunc(m, func(from, _ int) bool { return from >= split })
	} else {
		given += len(out.Inputs[1].Fields)
	}
	for c := own; c < len(n.Fields); c++ {
		m[c] = given + c - own
	}
	return step, m
}

// sides prunes a join's inputs. It returns the moves of both side by side, and of the right alone.
func (p pruner) sides(n, out *plan.Node, need needs, leftKeys, rightKeys []int) (m, rightMoves moves) {
	split := len(n.Inputs[0].Fields)
	left, m := p.exactly(n.Inputs[0], need.within(0, split).add(leftKeys...))
	right, rightMoves := p.exactly(n.Inputs[1], need.within(split, split+len(n.Inputs[1].Fields)).add(rightKeys...))
	for from, to := range rightMoves {
		m[split+from] = len(left.Fields) + to
	}
	out.Inputs = []*plan.Node{left, right}
	return m, rightMoves
}

func (p pruner) asOf(n, out *plan.Node, need needs) moves {
	step := *n.AsOf
	m, right := p.sides(n, out, need.add(step.LeftAt, len(n.Inputs[0].Fields)+step.RightAt), step.LeftKeys, step.RightKeys)
	step.LeftKeys, step.LeftAt, step.RightKeys, step.RightAt = each(step.LeftKeys, m.column), m[step.LeftAt], each(step.RightKeys, right.column), right[step.RightAt]
	out.AsOf = &step
	return m
}

// group drops the parts of a stream's groups that nothing needs, whose changes would replace rows for nothing.
func (p pruner) group(n, out *plan.Node, need needs) moves {
	step, keys := plan.Grouping{Keys: n.Group.Keys}, len(n.Group.Keys)
	kept := plan.UpTo(keys)
	for i, part := range n.Group.Parts {
		if !p.stream || need[keys+i] || i == 0 && n.Inputs[0].Retracts {
			step.Parts, kept = append(step.Parts, part), append(kept, keys+i)
		}
	}
	input, m := p.prune(n.Inputs[0], groupingNeeds(&step))
	out.Inputs, out.Group = []*plan.Node{input}, m.grouping(&step)
	return movesTo(kept)
}

// upsert prunes the declared columns of a change log. Its messages keep all their own.
func (p pruner) upsert(n *plan.Node, need needs) (*plan.Node, moves) {
	messages, own := *n.Inputs[0], plan.ChangeFields()
	declared := len(messages.Fields) - len(own)
	kept := byName(n.Fields, need.within(0, declared).add(n.Upsert.ID...).list())
	field := func(c int) column.Field { return n.Fields[c] }
	messages.Read, messages.Fields, messages.Time = new(*messages.Read), append(each(kept, field), own...), messages.Time-declared+len(kept)
	kept = append(kept, plan.UpTo(len(n.Fields))[declared:]...)
	m := movesTo(kept)
	step := &plan.Upsert{ID: each(n.Upsert.ID, m.column), History: n.Upsert.History}
	return &plan.Node{Inputs: []*plan.Node{&messages}, Fields: each(kept, field), Time: p.time(n, m), Retracts: n.Retracts, Upsert: step}, m
}
