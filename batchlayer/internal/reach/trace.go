package reach

import (
	"slices"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// demand chooses rows of a node. If each input is exact within the demand that inputs
// gives for it, so is the node within its own, whatever the inputs' other rows are.
type demand struct {
	// time, unless it is -1, is a column that lies within at of the day.
	time int
	at   Margin
	// keys, if any, are columns whose values are among those others.
	keys  []int
	among []Values
}

var everything = demand{time: -1}

func (d demand) narrows() bool { return d.time >= 0 || len(d.keys) > 0 }

type tracer struct {
	project *plan.Project
	needs   []*Need
}

// require notes what the rows of n within d need.
func (t *tracer) require(n *plan.Node, d demand) {
	if n.Read != nil {
		if parent := t.project.Table(n.Read.Table); parent != nil {
			t.require(parent.Root, d.through(byName(n, parent.Root)))
		} else {
			t.needs = append(t.needs, t.need(n, d))
		}
		return
	}
	if n.Lookup != nil {
		days := &Need{Input: n.Lookup.Dimension, Margin: unbounded}
		if d.time == n.Lookup.Day {
			days.Margin = d.at
		}
		t.needs = append(t.needs, days)
	}
	for side, input := range t.inputs(n, d) {
		t.require(n.Inputs[side], input)
	}
}

func (t *tracer) need(read *plan.Node, d demand) *Need {
	s, names := t.project.Source(read.Read.Table), column.Names(read.Fields)
	need := &Need{Input: s.Name, Margin: unbounded, Key: pick(names, d.keys), Among: d.among, changeLog: s.ChangeLog()}
	if d.time >= 0 && names[d.time] == s.Time {
		need.Margin = d.at
	}
	return need
}

// inputs returns what d demands of each input of n.
func (t *tracer) inputs(n *plan.Node, d demand) []demand {
	switch {
	case n.StreamJoin != nil:
		return t.join(n, d)
	case n.AsOf != nil:
		return t.asOf(n, d)
	case n.Group != nil:
		return []demand{t.group(n, d)}
	case n.Window != nil:
		return []demand{t.partitions(n, carry(n, 0, d), n.Window.Partition)}
	case n.Process != nil:
		return []demand{t.partitions(n, carry(n, 0, d), n.Process.Keys)}
	case n.First != nil:
		return []demand{t.first(n, d)}
	case n.Session != nil:
		return []demand{t.session(n, d)}
	case n.Upsert != nil:
		return []demand{t.upsert(n, d)}
	}
	return slices.Repeat([]demand{carry(n, 0, d)}, len(n.Inputs))
}

// join demands of one side what d does, and of the other all their partners.
func (t *tracer) join(n *plan.Node, d demand) []demand {
	j, sides, own := n.StreamJoin, []demand{carry(n, 0, d), carry(n, 1, d)}, 0
	if sides[1].time >= 0 || !sides[0].narrows() {
		own = 1
	}
	keys, other := [2][]int{j.LeftKeys, j.RightKeys}, 1-own
	sides[other] = t.sharing(n.Inputs[own], sides[own], keys[own], keys[other])
	if time := sides[own].time; time >= 0 && time == n.Inputs[own].Time {
		sides[other].time, sides[other].at = n.Inputs[other].Time, sides[own].at.wider(-j.Low, j.High)
		if own == 1 {
			sides[other].at = sides[own].at.wider(j.High, -j.Low)
		}
		if sides[other].at == unbounded {
			sides[other].time = -1
		}
	}
	return sides
}

func (t *tracer) asOf(n *plan.Node, d demand) []demand {
	a, left := n.AsOf, carry(n, 0, d)
	right := t.sharing(n.Inputs[0], left, a.LeftKeys, a.RightKeys)
	if left.time == a.LeftAt && !a.Forward && !a.OrOldest {
		right.time, right.at = a.RightAt, Margin{calendar.Latest, left.at.After}
	}
	return []demand{left, right}
}

func (t *tracer) group(n *plan.Node, d demand) demand {
	g := n.Group
	if whole := carry(n, 0, d); whole.narrows() || d.time < len(g.Keys) {
		return whole
	}
	// A group whose least or greatest time lies on the day has a row that does.
	part := g.Parts[d.time-len(g.Keys)]
	if part.Op != plan.Min && part.Op != plan.Max {
		return everything
	}
	var keys []int
	for _, key := range g.Keys {
		if key.IsColumn() {
			keys = append(keys, key.Column)
		}
	}
	return t.sharing(n.Inputs[0], demand{time: origin(*part.Arg, d.at), at: d.at}, keys, keys)
}

func (t *tracer) first(n *plan.Node, d demand) demand {
	bucket := n.First.Bucket
	if bucket != (calendar.Bucket{}) && withinDay(bucket.Unit) && d.time >= 0 && d.time == n.Time && d.at == (Margin{}) {
		return demand{time: d.time}
	}
	return t.partitions(n, d, n.First.Keys)
}

func (t *tracer) session(n *plan.Node, d demand) demand {
	members := carry(n, 0, d)
	if d.time == n.Time { // a session starts at its first row
		members.time, members.at = n.Inputs[0].Time, d.at
	}
	return t.partitions(n, members, n.Session.Keys)
}

func (t *tracer) upsert(n *plan.Node, d demand) demand {
	// An unchanged value may be in another message than the time, so only one of the two can be asked of a message.
	if len(d.keys) > 0 {
		d.time = -1
	}
	return t.partitions(n, d, n.Upsert.ID)
}

// partitions demands all of each partition of n's input that has a row within members.
func (t *tracer) partitions(n *plan.Node, members demand, keys []int) demand {
	whole := members.through(func(c int) int {
		if slices.Contains(keys, c) {
			return c
		}
		return -1
	})
	if whole.narrows() {
		return whole
	}
	return t.sharing(n.Inputs[0], members, keys, keys)
}

// sharing demands the rows whose columns theirs equal the columns ours of a row of n within d.
// If those cannot all be traced to a source, one of them will do.
func (t *tracer) sharing(n *plan.Node, d demand, ours, theirs []int) demand {
	if among := t.values(n, d, ours); among != nil {
		return demand{time: -1, keys: theirs, among: among}
	}
	for i := 0; i < len(ours) && len(ours) > 1; i++ {
		if one := t.sharing(n, d, ours[i:i+1], theirs[i:i+1]); one.narrows() {
			return one
		}
	}
	return everything
}

// values finds in the sources all that some columns hold in the rows of n within d, or returns nil.
func (t *tracer) values(n *plan.Node, d demand, columns []int) (among []Values) {
	switch {
	case !d.narrows() || len(columns) == 0 || slices.Contains(columns, -1):
		return nil
	case slices.Equal(d.keys, columns):
		return d.among
	case n.Read != nil:
		if parent := t.project.Table(n.Read.Table); parent != nil {
			return t.values(parent.Root, d.through(byName(n, parent.Root)), mapped(columns, byName(n, parent.Root)))
		}
		return []Values{{Need: t.need(n, d), Columns: pick(column.Names(n.Fields), columns)}}
	}
	for side, input := range n.Inputs {
		var found []Values
		if below := mapped(columns, copies(n, side)); !slices.Contains(below, -1) && !padded(n, side) {
			within := carry(n, side, d)
			if !within.narrows() || n.Upsert != nil && !slices.Equal(below, n.Upsert.ID) {
				within = t.inputs(n, d)[side]
			}
			found = t.values(input, within, below)
		}
		if n.Union != nil && found == nil {
			return nil
		}
		among = append(among, found...)
	}
	return among
}
