package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tideline-data/tideline/internal/data/calendar"
)

// Step is what the compiler and the layers ask of a node. A new kind of step answers
// all of it before Node.Step can return it.
type Step interface {
	// Keys says which rows of an input must meet in one task: those that agree on the
	// expressions, which is all of them if there are none. With ok false, no rows need to.
	Keys(input int) (keys []Expr, ok bool)
	// Origins lists the input columns of which a column is a copy, except in rows where an
	// outer join makes it NULL. There are several after a union, and none for a computed column.
	Origins(column int) []Origin
	// Separates reports, of a column that has origins, whether the rows with one value of it stay the
	// same without the rows of that input which have another. Rows in which it is NULL count too.
	Separates(column int) bool
	// Reach says which input rows decide the rows of a span of the node's Time, by their own Times.
	Reach() Reach
	// Retracts reports whether it takes rows back from a stream even if its inputs never do.
	Retracts() bool
	// KeepsState reports whether it remembers a stream's rows.
	KeepsState() bool
	// String describes it for users.
	String() string
}

// Origin is a column of one of a node's inputs.
type Origin struct{ Input, Column int }

// Step returns the node's step.
func (n *Node) Step() Step {
	switch {
	case n.Read != nil:
		return readStep{stateless{n}}
	case n.Filter != nil:
		return filterStep{stateless{n}}
	case n.Project != nil:
		return projectStep{stateless{n}}
	case n.Union != nil:
		return unionStep{stateless{n}}
	case n.Unnest != nil:
		return unnestStep{stateless{n}}
	case n.Lookup != nil:
		return lookupStep{n}
	case n.Join != nil:
		return joinStep{n, n.Join, calendar.Earliest, calendar.Latest}
	case n.StreamJoin != nil:
		return joinStep{n, &n.StreamJoin.Join, n.StreamJoin.Low, n.StreamJoin.High}
	case n.AsOf != nil:
		return asOfStep{retracting{n}}
	case n.Group != nil:
		return groupStep{retracting{n}}
	case n.Window != nil:
		return windowStep{retracting{n}}
	case n.First != nil:
		return firstStep{retracting{n}}
	case n.Session != nil:
		return sessionStep{retracting{n}}
	case n.Upsert != nil:
		return upsertStep{retracting{n}}
	case n.Process != nil:
		return processStep{retracting{n}}
	case n.Sort != nil:
		return sortStep{retracting{n}}
	}
	panic("plan: a node has no step")
}

// KeepsForEver reports whether a stream's step needs its rows however old they are.
func (n *Node) KeepsForEver() bool { return n.Step().KeepsState() && n.Step().Reach().Unbounded() }

// ColumnName finds the name of a column, or of the one that it is a copy of. A computed one may have none.
func (n *Node) ColumnName(c int) string {
	from := n.Step().Origins(c)
	if name := n.Fields[c].Name; name != "" || len(from) == 0 {
		return name
	}
	return n.Inputs[from[0].Input].ColumnName(from[0].Column)
}

// keyed describes a step by its kind and the keys of its first input.
func (n *Node) keyed(kind string) string {
	keys, _ := n.Step().Keys(0)
	if len(keys) == 0 {
		return kind
	}
	names := make([]string, len(keys))
	for i, key := range keys {
		if key.IsColumn() {
			names[i] = n.Inputs[0].ColumnName(key.Column)
		}
		names[i] = cmp.Or(names[i], "an expression")
	}
	return kind + " by (" + strings.Join(names, ", ") + ")"
}

// Unbounded reports whether either end has no bound.
func (r Reach) Unbounded() bool { return r.Before == calendar.Latest || r.After == calendar.Latest }

var allTime = Reach{Before: calendar.Latest, After: calendar.Latest}

// bucketReach is that of a step whose rows depend on those of their bucket, or on all for a zero one.
func bucketReach(b calendar.Bucket) Reach {
	if b == (calendar.Bucket{}) {
		return allTime
	}
	longest := BucketLength(b)
	if longest >= calendar.DayLength {
		longest += MaxClockChange
	}
	return Reach{Before: longest, After: longest}
}

// MaxClockChange bounds how much longer or shorter than usual a run of days can be.
const MaxClockChange = 3 * calendar.Hour

var unitLengths = map[calendar.Unit]int64{
	calendar.UnitSecond: calendar.Second, calendar.UnitMinute: calendar.Minute, calendar.UnitHour: calendar.Hour,
	calendar.UnitDay: calendar.DayLength, calendar.UnitWeek: 7 * calendar.DayLength, calendar.UnitMonth: 31 * calendar.DayLength,
	calendar.UnitQuarter: 92 * calendar.DayLength, calendar.UnitYear: 366 * calendar.DayLength,
}

// BucketLength is that of a bucket's longest span, if the clocks do not change in it.
func BucketLength(b calendar.Bucket) int64 { return b.Size + unitLengths[b.Unit] }

// refs refers to columns of an input.
func (n *Node) refs(input int, columns []int) []Expr {
	refs := make([]Expr, len(columns))
	for i, c := range columns {
		refs[i] = Ref(c, n.Inputs[input].Fields[c].Type)
	}
	return refs
}

// sideBySide is Origins for a step that gives the columns of its first few inputs, and then its own.
func (n *Node) sideBySide(inputs, column int) []Origin {
	for i, input := range n.Inputs[:inputs] {
		if column < len(input.Fields) {
			return []Origin{{i, column}}
		}
		column -= len(input.Fields)
	}
	return nil
}

func originsOf(e Expr) []Origin {
	if e.IsColumn() {
		return []Origin{{0, e.Column}}
	}
	return nil
}

// stateless answers for the steps that take each row by itself.
type stateless struct{ n *Node }

func (stateless) Keys(int) ([]Expr, bool) { return nil, false }
func (stateless) Separates(int) bool      { return true }
func (stateless) Reach() Reach            { return Reach{} }
func (stateless) Retracts() bool          { return false }
func (stateless) KeepsState() bool        { return false }

// retracting answers for the steps in which a row can change what earlier ones gave.
type retracting struct{ n *Node }

func (retracting) Retracts() bool   { return true }
func (retracting) KeepsState() bool { return true }

type readStep struct{ stateless }

func (readStep) Origins(int) []Origin { return nil }
func (s readStep) Retracts() bool     { return s.n.Retracts }
func (s readStep) String() string     { return "read " + s.n.Read.Table }

type filterStep struct{ stateless }

func (s filterStep) Origins(c int) []Origin { return s.n.sideBySide(1, c) }
func (filterStep) String() string           { return "filter" }

type projectStep struct{ stateless }

func (s projectStep) Origins(c int) []Origin { return originsOf(s.n.Project.Exprs[c]) }
func (projectStep) String() string           { return "compute" }

func (s projectStep) Reach() Reach {
	if time := s.n.Time; time < 0 || time >= len(s.n.Fields) || slices.Contains(s.Origins(time), Origin{0, s.n.Inputs[0].Time}) {
		return Reach{}
	}
	return allTime // another column becomes the Time, and the step does not know how far that lies
}

type unionStep struct{ stateless }

func (unionStep) String() string { return "union" }

func (s unionStep) Origins(c int) []Origin {
	all := make([]Origin, len(s.n.Inputs))
	for i := range all {
		all[i] = Origin{i, c}
	}
	return all
}

type lookupStep struct{ n *Node }

func (lookupStep) Keys(int) ([]Expr, bool)  { return nil, false }
func (s lookupStep) Origins(c int) []Origin { return s.n.sideBySide(1, c) }
func (lookupStep) Separates(int) bool       { return true }
func (lookupStep) Reach() Reach             { return Reach{} }
func (s lookupStep) Retracts() bool         { return s.n.Lookup.Restates }
func (s lookupStep) KeepsState() bool       { return s.n.Lookup.Restates }
func (s lookupStep) String() string         { return "lookup in " + s.n.Lookup.Dimension }

type joinStep struct {
	n *Node
	*Join
	low, high int64
}

func (s joinStep) Retracts() bool { return s.KeepLeft || s.KeepRight || s.Mark }
func (joinStep) KeepsState() bool { return true }

func (s joinStep) Keys(input int) ([]Expr, bool) {
	return s.n.refs(input, [][]int{s.LeftKeys, s.RightKeys}[input]), true
}

func (s joinStep) Origins(c int) []Origin {
	if s.Mark {
		return s.n.sideBySide(1, c)
	}
	return s.n.sideBySide(2, c)
}

func (s joinStep) Separates(c int) bool {
	if c < len(s.n.Inputs[0].Fields) {
		return !s.KeepRight
	}
	return !s.KeepLeft
}

func (s joinStep) Reach() Reach {
	r := Reach{Before: min(max(0, -s.low), calendar.Latest), After: max(0, s.high)}
	if s.KeepRight { // an unmatched right row has its own Time
		r.Before = max(r.Before, r.After)
		r.After = r.Before
	}
	return r
}

func (s joinStep) String() string {
	switch {
	case s.Mark:
		return s.n.keyed("EXISTS or IN")
	case s.KeepLeft || s.KeepRight:
		return s.n.keyed("outer join")
	}
	return s.n.keyed("join")
}

type asOfStep struct{ retracting }

func (s asOfStep) Separates(c int) bool   { return c < len(s.n.Inputs[0].Fields) }
func (s asOfStep) Origins(c int) []Origin { return s.n.sideBySide(2, c) }
func (s asOfStep) String() string         { return s.n.keyed("as-of join") }

func (s asOfStep) Keys(input int) ([]Expr, bool) {
	return s.n.refs(input, [][]int{s.n.AsOf.LeftKeys, s.n.AsOf.RightKeys}[input]), true
}

func (s asOfStep) Reach() Reach {
	switch a := s.n.AsOf; {
	case a.OrOldest || a.LeftAt != s.n.Inputs[0].Time || a.RightAt != s.n.Inputs[1].Time:
		return allTime
	case a.Forward:
		return Reach{After: calendar.Latest}
	}
	return Reach{Before: calendar.Latest}
}

type groupStep struct{ retracting }

func (groupStep) Separates(int) bool        { return true }
func (s groupStep) Keys(int) ([]Expr, bool) { return s.n.Group.Keys, true }
func (s groupStep) String() string          { return s.n.keyed("groups") }

func (s groupStep) Origins(c int) []Origin {
	if c < len(s.n.Group.Keys) {
		return originsOf(s.n.Group.Keys[c])
	}
	return nil
}

// Reach reads the bucket from the key that is the node's Time.
func (s groupStep) Reach() Reach {
	if s.n.Time < 0 || s.n.Time >= len(s.n.Group.Keys) {
		return allTime
	}
	switch key := s.n.Group.Keys[s.n.Time]; {
	case key.Func == "date_trunc" && key.Args[0].Value != nil:
		return Reach{After: bucketReach(calendar.Bucket{Unit: calendar.Unit(key.Args[0].Value.Text)}).After}
	case key.Func == "_window_start":
		return Reach{After: bucketReach(calendar.Bucket{Size: key.Args[1].Value.Int}).After}
	}
	return Reach{}
}

type windowStep struct{ retracting }

func (s windowStep) Separates(c int) bool    { return slices.Contains(s.n.Window.Partition, c) }
func (s windowStep) Keys(int) ([]Expr, bool) { return s.n.refs(0, s.n.Window.Partition), true }
func (s windowStep) Origins(c int) []Origin  { return s.n.sideBySide(1, c) }

func (s windowStep) Reach() Reach {
	w := s.n.Window
	earlier, later := w.Looks()
	r := bucketReach(w.Bucket)
	if len(w.Order) > 0 && w.Order[0].Column == s.n.Time {
		span := w.Span()
		r = Reach{Before: min(r.Before, span.Before), After: min(r.After, span.After)}
	}
	return ordered(r, s.n.Time, w.Order, earlier, later)
}

func (s windowStep) String() string {
	if w := s.n.Window; w.State != nil {
		return s.n.keyed("window function " + string(w.State.Op))
	}
	return s.n.keyed("window function " + s.n.Window.Func)
}

// Looks reports whether a row's value depends on rows that come earlier in Order, and on
// those that come later. It may always depend on the row's peers.
func (w *Window) Looks() (earlier, later bool) {
	switch {
	case w.Func == "ntile":
		return true, true
	case w.Func == "lead":
		return false, true
	case w.Frame != nil:
		return w.Frame.From < 0, w.Frame.To > 0
	}
	return true, false
}

// Span bounds how far in time a row's frame reaches, in a window that is ordered by a timestamp.
func (w *Window) Span() Reach {
	f, r := w.Frame, allTime
	if f == nil || f.Range == nil {
		return r
	}
	if r.After = max(f.To, 0); f.From != calendar.Earliest {
		r.Before = max(-f.From, 0)
	}
	if w.Order[0].Descending {
		r.Before, r.After = r.After, r.Before
	}
	return r
}

// ordered narrows a partition's reach if its rows are in order of time, and only one way counts.
func ordered(r Reach, time int, order []Order, earlier, later bool) Reach {
	if len(order) == 0 || order[0].Column != time {
		return r
	}
	if order[0].Descending {
		earlier, later = later, earlier
	}
	if !earlier {
		r.Before = 0
	}
	if !later {
		r.After = 0
	}
	return r
}

type firstStep struct{ retracting }

func (s firstStep) Separates(c int) bool    { return slices.Contains(s.n.First.Keys, c) }
func (s firstStep) Keys(int) ([]Expr, bool) { return s.n.refs(0, s.n.First.Keys), true }
func (s firstStep) Origins(c int) []Origin  { return s.n.sideBySide(1, c) }

func (s firstStep) String() string {
	if more := s.n.First.More; more > 0 {
		return s.n.keyed(fmt.Sprintf("first %d rows", more+1))
	}
	return s.n.keyed("first row")
}

func (s firstStep) Reach() Reach {
	return ordered(bucketReach(s.n.First.Bucket), s.n.Time, s.n.First.Order, true, false)
}

type sessionStep struct{ retracting }

func (s sessionStep) Separates(c int) bool    { return slices.Contains(s.n.Session.Keys, c) }
func (s sessionStep) Keys(int) ([]Expr, bool) { return s.n.refs(0, s.n.Session.Keys), true }
func (s sessionStep) Origins(c int) []Origin  { return s.n.sideBySide(1, c) }
func (s sessionStep) Reach() Reach            { return Reach{Before: s.n.Session.Gap, Sessions: true} }
func (s sessionStep) String() string          { return s.n.keyed("sessions") }

type upsertStep struct{ retracting }

func (upsertStep) Separates(int) bool        { return true }
func (s upsertStep) Keys(int) ([]Expr, bool) { return s.n.refs(0, s.n.Upsert.ID), true }
func (upsertStep) Reach() Reach              { return allTime }
func (s upsertStep) String() string          { return s.n.keyed("change log") }

// Origins has only the id: any other value may come from an earlier message.
func (s upsertStep) Origins(c int) []Origin {
	if slices.Contains(s.n.Upsert.ID, c) {
		return []Origin{{0, c}}
	}
	return nil
}

type sortStep struct{ retracting }

func (s sortStep) Separates(int) bool     { return s.n.Sort.Limit < 0 && s.n.Sort.Offset == 0 }
func (sortStep) Keys(int) ([]Expr, bool)  { return nil, true }
func (s sortStep) Origins(c int) []Origin { return s.n.sideBySide(1, c) }
func (sortStep) Reach() Reach             { return allTime }
func (sortStep) String() string           { return "sort" }
