package compile

import (
	"fmt"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/expr"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/sql/usercode"
	"github.com/tideline-data/tideline/models/internal/syntax"
)

const (
	hopHint = "select from the hop with GROUP BY window_start; filter or compute on the windows in an outer SELECT"
	// maxPanes bounds the states that one window merges: a day of seconds.
	maxPanes = 86_400
	// maxDistance bounds every length of time that a stream waits for.
	maxDistance = 3660 * calendar.DayLength
)

var windowUsage = map[string]string{
	"tumble":   "tumble(TABLE_NAME, TIME_COLUMN, INTERVAL '1 minute')",
	"hop":      "hop(TABLE_NAME, TIME_COLUMN, INTERVAL '5 seconds', INTERVAL '1 hour'), with the slide before the size",
	"cumulate": "cumulate(TABLE_NAME, TIME_COLUMN, INTERVAL '1 hour', INTERVAL '1 day'), with the step before the size",
	"session":  "session(TABLE_NAME, TIME_COLUMN, INTERVAL '30 minutes', KEY_COLUMN, …)",
}

// hop is a hop or a cumulate that awaits its GROUP BY.
type hop struct {
	plan.Hop
	pane int64
	time int // the event time that it buckets
	at   int32
}

// windowCall is tumble, hop, cumulate, session or a processor in FROM.
type windowCall struct {
	*unit
	at    int32
	name  string
	args  []*pg.Node // those after the time
	input *relation
	time  plan.Expr

	processor *usercode.Processor // or nil
}

func (u *unit) window(f *pg.RangeFunction) *relation {
	if node := (&pg.Node{Node: &pg.Node_RangeFunction{RangeFunction: f}}); listCall(node) != nil {
		return u.elements(read("", nil), node, nil, false)
	}
	call := f.Functions[0].GetList().GetItems()[0].GetFuncCall()
	w := windowCall{unit: u, at: syntax.Start(f), name: builtin(call.GetFuncname())}
	usage := windowUsage[w.name]
	if _, p, _ := usercode.Find(w.name); p != nil {
		w.processor, usage = p, w.name+"(TABLE_NAME, TIME_COLUMN, KEY_COLUMN, …)"
	}
	if usage == "" {
		u.fail(w.at, "this function cannot be used in FROM").Hint = "the table functions are unnest, generate_series, tumble, hop, cumulate and session"
		return nil
	}
	if !w.wellFormed(f, call) {
		u.fail(w.at, "%s is not called like this", w.name).Hint = "write " + usage + "; name a subquery with WITH first"
		return nil
	}
	table := bareName(call.Args[0])
	input := func() *relation { return u.named(u.table(syntax.Start(call.Args[0]), table), w.at, table, nil) }
	if w.args, w.input = call.Args[2:], input(); w.input != nil && !w.input.stream && w.name != "tumble" && u.compiler != nil {
		w.input = u.asStream(input)
	}
	if w.input == nil || !w.bindTime(table, call.Args[1]) {
		return nil
	}
	build := map[string]func() *relation{"tumble": w.tumble, "hop": w.hop, "cumulate": w.cumulate, "session": w.session}[w.name]
	if w.processor != nil {
		build = w.process
	}
	return u.named(build(), w.at, table, f.Alias)
}

func (w windowCall) wellFormed(f *pg.RangeFunction, call *pg.FuncCall) bool {
	if f.Lateral || f.Ordinality || f.IsRowsfrom || len(f.Coldeflist) > 0 || call.AggDistinct || call.FuncVariadic || len(call.AggOrder) > 0 {
		return false
	}
	n := len(call.Args)
	return (n == 3 && w.name == "tumble" || n == 4 && (w.name == "hop" || w.name == "cumulate") || n >= 3 && w.name == "session" || n >= 2 && w.processor != nil) && bareName(call.Args[0]) != ""
}

func (w *windowCall) bindTime(table string, n *pg.Node) bool {
	r := w.input
	if w.time = w.asInstant(scope{unit: w.unit, cols: r.cols, clause: w.name}.bind(n)); poisoned(w.time) {
		return false
	}
	name := "this expression"
	if w.time.IsColumn() {
		name = r.cols[w.time.Column].Name
	}
	switch t, _ := r.timing(w.time); {
	case !r.stream && w.name != "tumble":
		w.fail(w.at, "%s runs only in a model, over a source or a detail model", w.name).Hint = "write a model that puts it on the events, before any GROUP BY, and read that"
	case w.time.Type != column.TimestampType || r.stream && t == nil:
		hint := "select the event time in " + table + ", or group by date_trunc of this column"
		if time := r.timeColumn(); time >= 0 {
			hint = "window on " + r.cols[time].Name + ", or group by date_trunc of this column"
		}
		w.fail(syntax.Start(n), "cannot window %s on %s: it is not event time", table, name).Hint = hint
	case r.stream && w.name != "tumble" && t.absent != never:
		w.fail(syntax.Start(n), "cannot window %s on %s: an outer join can make it NULL", table, name).Hint = fmt.Sprintf("first keep the rows WHERE %s IS NOT NULL", name)
	default:
		return true
	}
	return false
}

// length binds argument i, a fixed length of time. A day counts as 24 hours.
func (w windowCall) length(i int, what string, dividesDay bool) (int64, bool) {
	e, at := w.constant("the "+what+" of "+w.name, w.args[i]), syntax.Start(w.args[i])
	if e.Type == column.TextType && !e.Value.Null {
		interval, err := expr.Interval(e.Value.Text)
		e = w.typed(at, interval, err)
	}
	if poisoned(e) {
		return 0, false
	}
	v := e.Value
	n := int64(v.Days)*calendar.DayLength + v.Int
	switch {
	case e.Type != column.IntervalType || v.Null:
		w.fail(at, "the %s of %s must be an interval", what, w.name).Hint = "write " + windowUsage[w.name]
	case v.Months != 0:
		w.fail(at, "the %s of %s cannot be in months, whose lengths differ", what, w.name).Hint = "give it in days, or group by date_trunc('month', …)"
	case n <= 0 || !near(v):
		w.fail(at, "the %s of %s must be more than zero and under ten years", what, w.name).Hint = "write " + windowUsage[w.name]
	case dividesDay && calendar.DayLength%n != 0:
		w.fail(at, "the %s of %s must divide a day, since windows align to midnight", what, w.name).
			Hint = "use one such as 5 seconds, 10 minutes, 6 hours or 1 day; for weeks and months, group by date_trunc"
	default:
		return n, true
	}
	return 0, false
}

// near reports whether an interval is short enough to wait for.
func near(v *column.Value) bool {
	const day = float64(calendar.DayLength)
	size := func(n float64) float64 { return max(n, -n) }
	return size(float64(v.Months))*31*day+size(float64(v.Days))*day+size(float64(v.Int)) <= float64(maxDistance)
}

// fits checks that a time column which is itself a bucket has whole ones in each window.
func (w windowCall) fits(size int64) bool {
	t, _ := w.input.timing(w.time)
	if w.input.stream && (t.form == end || !refines(t.bucket, calendar.Bucket{Size: size})) {
		w.fail(w.at, "the time of this %s is a bucket that does not fit into its windows", w.name).Hint = "window on the event time itself"
		return false
	}
	return true
}

// withWindow names two columns window_start and window_end. They replace the input's own.
func withWindow(r *relation, first, second int) *relation {
	r = r.relabel()
	for _, i := range slices.Concat(lookUp(r.cols, "", "window_start"), lookUp(r.cols, "", "window_end")) {
		r.cols[i].hidden = true
	}
	r.cols[first].Name, r.cols[first].hidden = "window_start", false
	r.cols[second].Name, r.cols[second].hidden = "window_end", false
	return r
}

func (w windowCall) tumble() *relation {
	size, ok := w.length(0, "size", true)
	if !ok || !w.fits(size) {
		return nil
	}
	opening := w.floor(calendar.Bucket{Size: size}, w.time)
	closing := w.call(w.at, "_window_end", opening, bigint(size))
	if poisoned(closing) {
		return nil
	}
	r, at := w.input.extend(opening, closing)
	return withWindow(r, at[0], at[1])
}

func (w windowCall) hop() *relation {
	slide, slideOK := w.length(0, "slide", true)
	size, sizeOK := w.length(1, "size", false)
	if !slideOK || !sizeOK {
		return nil
	}
	pane := slide
	for rest := size; rest != 0; {
		pane, rest = rest, pane%rest
	}
	if size < slide {
		w.fail(w.at, "the size of this hop is less than its slide, which would leave events out").Hint = "write " + windowUsage["hop"]
		return nil
	}
	return w.panes(plan.Hop{Slide: slide, Size: size}, pane)
}

func (w windowCall) cumulate() *relation {
	step, stepOK := w.length(0, "step", true)
	size, sizeOK := w.length(1, "size", true)
	if !stepOK || !sizeOK {
		return nil
	}
	if size%step != 0 {
		w.fail(w.at, "the step of cumulate must divide its size").Hint = "write " + windowUsage["cumulate"]
		return nil
	}
	return w.panes(plan.Hop{Slide: size, Size: size, Cumulative: true}, step)
}

// panes gives the input with windows that are made of panes once it is grouped.
func (w windowCall) panes(windows plan.Hop, pane int64) *relation {
	if windows.Size/pane > maxPanes {
		w.fail(w.at, "each window of this %s would merge %d panes, and the limit is %d", w.name, windows.Size/pane, maxPanes).Hint = "use a longer slide that divides the size"
		return nil
	}
	if !w.fits(pane) {
		return nil
	}
	_, base := w.input.timing(w.time)
	r, time := w.input.present(base)
	// The two columns only hold places: the GROUP BY puts the panes in their stead.
	n, cols := len(r.cols), append(slices.Clip(r.cols), hiddenCol(column.TimestampType), hiddenCol(column.TimestampType))
	cols[n].pane, cols[n+1].pane = start, end
	r = r.then(plan.Node{Project: &plan.Compute{Exprs: append(r.refs(), r.ref(time), r.ref(time))}}, cols)
	r.hop = &hop{Hop: windows, pane: pane, time: time, at: w.at}
	return withWindow(r, n, n+1)
}

func (w windowCall) session() *relation {
	gap, ok := w.length(0, "gap", false)
	keys := scope{unit: w.unit, cols: w.input.cols, clause: "session"}.bindAll(w.args[1:])
	if !ok || poisoned(keys...) {
		return nil
	}
	if t, _ := w.input.timing(w.time); t.form != instant {
		w.fail(w.at, "the time of a session cannot be a bucket").Hint = "use the event time itself"
		return nil
	}
	r, columns := w.input.retime(w.time).extend(keys...)
	// A session belongs to the day it starts, so its start is the only event time left.
	n, cols := len(r.cols), slices.Clone(r.cols)
	for i := range cols {
		cols[i].time = nil
	}
	opening := timing{base: n, reach: r.reach().moved(timeBounds{0, gap})}
	opening.reach.sessions = true
	cols = append(cols, timeCol(opening), hiddenCol(column.TimestampType))
	r = r.then(plan.Node{Session: &plan.Session{Keys: columns, Gap: gap}}, cols)
	r.node.Time = n
	return withWindow(r, n, n+1)
}
