package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tideline-data/tideline/batchlayer/internal/reach"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

func (l *layer) choose(speed, batch string) string {
	if l.batch {
		return batch
	}
	return speed
}

func (l *layer) read(r source.Request, tables []*plan.Table) string {
	s := r.Source
	text := fmt.Sprintf("%s: read %s from %s", s.Name, list(r.Columns), l.choose("the log", "the lake, "+l.history(s, tables)))
	if len(s.ID) > 0 && !s.ChangeLog() {
		return text + "; drop duplicates by " + list(s.ID)
	}
	return text
}

// history says how much of a source batch reads for a day.
func (l *layer) history(s *plan.Source, tables []*plan.Table) string {
	var keys []string
	for _, t := range tables {
		day := reach.Day(l.project.Zone, 0)
		allowed := reach.Margin{Before: t.Reach.Before, After: t.Reach.After}.Around(day)
		for _, need := range reach.Of(l.project, t) {
			switch {
			case need.Input != s.Name || need.Span(day, allowed).Bounded():
			case len(need.Key) == 0:
				return "for all days within reach, without a bound"
			case !slices.Contains(keys, list(need.Key)):
				keys = append(keys, list(need.Key))
			}
		}
	}
	if len(keys) > 0 {
		return "for the days needed, and on other days only for the " + strings.Join(keys, " and ") + " that those have"
	}
	return "for the days needed"
}

func (l *layer) write(t *plan.Table) string {
	switch {
	case t.Layout == nil:
		return "pass the rows on without storing them"
	case t.Kind == plan.Detail:
		return "write the rows"
	case len(t.Layout.Keys) == 0:
		return l.choose("aggregate", "combine") + " into partial states per day"
	}
	return fmt.Sprintf("%s into partial states per day and %s", l.choose("aggregate", "combine"), list(column.Names(t.Layout.Keys)))
}

// step describes a node of a stream, or gives "" for one that only computes columns.
func (l *layer) step(n *plan.Node) string {
	switch {
	case n.Filter != nil:
		return "filter on " + list(namesAt(n.Inputs[0], columnsOf(*n.Filter)))
	case n.Union != nil:
		return fmt.Sprintf("union of %d inputs", len(n.Inputs))
	case n.Lookup != nil:
		d := l.project.Dimension(n.Lookup.Dimension)
		how, otherwise := "broadcast hash", ""
		if d.LRU {
			how, otherwise = l.choose("cached lookup", how), l.choose("", "; by cached lookups if it outgrows memory")
		}
		return fmt.Sprintf("%s %s join to %s on %s, with the day's snapshot in force: T-%d until the day is published, and then T",
			side(n.Lookup.Outer, false), how, d.Name, list(d.Key), d.Lag) + otherwise
	case n.StreamJoin != nil:
		return l.join(n)
	case n.AsOf != nil:
		return asOf(n)
	case n.Session != nil:
		return fmt.Sprintf("sessions by %s with a gap of %s", list(namesAt(n.Inputs[0], n.Session.Keys)), duration(n.Session.Gap))
	case n.First != nil && n.First.More > 0, n.Process != nil:
		return n.Step().String()
	case n.First != nil && n.First.Bucket == calendar.Bucket{}:
		return "first row ever by " + list(namesAt(n.Inputs[0], n.First.Keys))
	case n.First != nil:
		return "first row of each bucket by " + list(namesAt(n.Inputs[0], n.First.Keys))
	case n.Window != nil:
		return "window function by " + list(namesAt(n.Inputs[0], n.Window.Partition))
	case n.Group != nil:
		return "aggregate by " + list(namesAt(n, plan.UpTo(len(n.Group.Keys))))
	case n.Upsert != nil && n.Upsert.History:
		return "keep every version of each " + list(namesAt(n.Inputs[0], n.Upsert.ID))
	case n.Upsert != nil:
		return "keep the last version of each " + list(namesAt(n.Inputs[0], n.Upsert.ID))
	}
	return ""
}

func asOf(n *plan.Node) string {
	a, left := n.AsOf, n.Inputs[0]
	return fmt.Sprintf("%s as-of join on %s, by %s", side(a.KeepLeft, false), list(namesAt(left, a.LeftKeys)), list(namesAt(left, []int{a.LeftAt})))
}

func (l *layer) join(n *plan.Node) string {
	j, kind, how := n.StreamJoin, side(n.StreamJoin.KeepLeft, n.StreamJoin.KeepRight), l.choose("symmetric", "sort-merge")
	if l.partitioned[l.keyed] != nil {
		how = "partitioned hash"
	}
	if j.Mark {
		kind = "existence"
	}
	bound := "with no time bound"
	switch low, high := j.Low > calendar.Earliest, j.High < calendar.Latest; {
	case low && high:
		bound = fmt.Sprintf("the right side %s to %s after the left", duration(j.Low), duration(j.High))
	case low:
		bound = fmt.Sprintf("the right side at least %s after the left", duration(j.Low))
	case high:
		bound = fmt.Sprintf("the right side at most %s after the left", duration(j.High))
	}
	return fmt.Sprintf("%s %s join on %s, %s", kind, how, list(namesAt(n.Inputs[0], j.LeftKeys)), bound)
}

// query lists what serving does for t and, before that, for the tables it reads.
func query(p *plan.Project, t *plan.Table) []string {
	steps := []string{}
	add := func(more ...string) {
		for _, step := range more {
			if !slices.Contains(steps, step) {
				steps = append(steps, step)
			}
		}
	}
	if t.Kind == plan.Aggregate {
		add(t.Name + ": merge the states over days and layers")
	}
	if t.Hop != nil && t.Hop.Cumulative {
		add(fmt.Sprintf("%s: build windows that grow to %s from panes of %s", t.Name, duration(t.Hop.Size), duration(t.Bucket.Size)))
	} else if t.Hop != nil {
		add(fmt.Sprintf("%s: build windows of %s, every %s, from panes of %s", t.Name, duration(t.Hop.Size), duration(t.Hop.Slide), duration(t.Bucket.Size)))
	}
	if t.Kind != plan.Derived {
		return steps
	}
	t.Root.Walk(func(n *plan.Node) {
		if n.Read != nil && p.Table(n.Read.Table) != nil {
			add(query(p, p.Table(n.Read.Table))...)
		} else if step := queryStep(n); step != "" {
			add(t.Name + ": " + step)
		}
	})
	return steps
}

func queryStep(n *plan.Node) string {
	switch {
	case n.Read != nil && n.Read.Table != "":
		return "read the newest snapshot of " + n.Read.Table
	case n.Filter != nil:
		return "filter on " + list(namesAt(n.Inputs[0], columnsOf(*n.Filter)))
	case n.Union != nil:
		return fmt.Sprintf("union of %d inputs", len(n.Inputs))
	case n.Group != nil:
		var used []int
		for _, key := range n.Group.Keys {
			used = append(used, columnsOf(key)...)
		}
		return "roll up to groups made from " + list(namesAt(n.Inputs[0], used))
	case n.AsOf != nil || n.Join != nil && n.Join.Mark:
		return n.Step().String()
	case n.Join != nil:
		return fmt.Sprintf("%s hash join on %s", side(n.Join.KeepLeft, n.Join.KeepRight), list(namesAt(n.Inputs[0], n.Join.LeftKeys)))
	case n.Window != nil:
		return "window function by " + list(namesAt(n.Inputs[0], n.Window.Partition))
	case n.AsOf != nil:
		return asOf(n)
	case n.Sort != nil && n.Sort.Limit >= 0:
		return fmt.Sprintf("sort, and keep %d rows", n.Sort.Limit)
	case n.Sort != nil:
		return "sort"
	}
	return ""
}

func side(keepLeft, keepRight bool) string {
	switch {
	case keepLeft && keepRight:
		return "full"
	case keepLeft:
		return "left"
	case keepRight:
		return "right"
	}
	return "inner"
}

func columnsOf(e plan.Expr) (columns []int) {
	e.Columns(func(i int) {
		if !slices.Contains(columns, i) {
			columns = append(columns, i)
		}
	})
	return columns
}

func namesAt(n *plan.Node, columns []int) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = n.ColumnName(c)
	}
	return names
}

// list writes column names; a computed column has none.
func list(names []string) string {
	shown := make([]string, len(names))
	for i, name := range names {
		shown[i] = cmp.Or(name, "an expression")
	}
	return "(" + strings.Join(shown, ", ") + ")"
}
