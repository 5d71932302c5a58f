//go:build duckdb

package oracle

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
)

type output struct{ expr, name string }

// aggregate is a GROUP BY over a stream. Its time column, if any, is w, and its
// first two measures are the exact c and s.
type aggregate struct {
	*relation
	from, where      string
	groups, measures []output
	// start is the instant that from and to select on, and grains are what w can be widened to.
	start  string
	grains []string
	hops   bool
}

func (a *aggregate) timed() bool { return len(a.groups) > 0 && a.groups[0].name == "w" }

// timedByStart reports whether from and to select on w itself, which they do not if it is a window's end.
func (a *aggregate) timedByStart() bool { return a.timed() && a.groups[0].expr != "window_end" }

func (a *aggregate) selectSQL(groups []output, where string) string {
	var list, numbers []string
	for i, o := range slices.Concat(groups, a.measures) {
		if list = append(list, o.expr+" AS "+o.name); i < len(groups) {
			numbers = append(numbers, fmt.Sprint(i+1))
		}
	}
	sql := fmt.Sprintf("SELECT %s\nFROM %s WHERE %s", strings.Join(list, ", "), a.from, where)
	if numbers != nil {
		sql += " GROUP BY " + strings.Join(numbers, ", ")
	}
	return sql
}

func (g *generator) aggregate(name string) *aggregate {
	in, bucket := g.input(), pick(g.dice, "none", "unit", "unit", "date", "tumble", "hop", "cumulate", "session")
	if bucket == "none" {
		in = g.stored()
	}
	if bucket != "session" && g.chance(15) {
		in = g.lookUp(g.stored())
		in.name, in.inline = name+"_rows", true
	}
	a := &aggregate{from: in.name, where: g.where(30, ""), start: "window_start", grains: []string{"day", "week", "month"}}
	window := []output{{"window_start", "w"}, {"window_end", "e"}}[:1+g.IntN(2)]
	keys := pick(g.dice, nil, []output{{"k", "k"}}, []output{{"k", "k"}}, []output{{"g", "g"}}, []output{{"k", "k"}, {"g", "g"}}, []output{{"n > 5", "big"}, {"k % 3", "k3"}},
		[]output{{"date_trunc('day', t AT TIME ZONE 'Asia/Tokyo')", "tokyo"}})
	switch bucket {
	case "none":
		a.start, a.grains = "midnight(t)", nil
	case "unit":
		units := []string{"minute", "hour", "day", "week", "month", "year"}
		at := pick(g.dice, 0, 1, 1, 2, 2, 3, 4)
		a.start, a.grains = trunc(units[at], "t"), units[at:]
		if a.groups = []output{{a.start, "w"}}; units[at] == "week" {
			a.grains = nil
		}
	case "date":
		a.start, a.grains, a.groups = "midnight(t)", nil, []output{{"CAST(t AS date)", "w"}}
	case "tumble":
		a.from, a.groups = tumble(in.name, pick(g.dice, 5, 20, 45, 60, 120, 480, 1440)), window
	case "hop":
		shape := pick(g.dice, [3]int{10, 10, 60}, [3]int{10, 20, 50}, [3]int{60, 60, 180}, [3]int{30, 30, 30}, [3]int{120, 360, 480}, [3]int{360, 360, 1440}, [3]int{1440, 1440, 2880})
		a.from, a.groups, a.grains, a.hops = hop(in.name, shape[0], shape[1], shape[2]), window, nil, true
	case "cumulate":
		shape := pick(g.dice, [2]int{60, 1440}, [2]int{480, 1440}, [2]int{20, 120}, [2]int{30, 60})
		a.from, a.grains, a.hops = cumulate(in.name, shape[0], shape[1]), nil, true
		a.groups = []output{{"window_end", "w"}, {"window_start", "e"}}[:len(window)]
	case "session":
		var key string
		a.from, key = g.session(in)
		a.groups, keys = window, nil
		for name := range strings.SplitSeq(key, ", ") {
			keys = append(keys, output{name, name})
		}
	}
	a.groups, a.measures = slices.Concat(a.groups, keys), []output{{"count(*)", "c"}, {"sum(d)", "s"}}
	for i := range 2 + g.IntN(4) {
		a.measures = append(a.measures, g.measure(i, bucket != "session"))
	}
	a.relation = over(a.selectSQL(a.groups, a.where), in)
	a.name = name
	return a
}

func (g *generator) measure(i int, withTime bool) output {
	number, value, name := pick(g.dice, "n", "d", "x", "n * d"), pick(g.dice, "n", "d", "x", "g", "k"), fmt.Sprint("m", i)
	if withTime && g.chance(15) {
		value = "t"
	}
	filter := ""
	if g.chance(25) {
		filter = " FILTER (WHERE " + g.condition("") + ")"
	}
	switch g.IntN(12) {
	case 0:
		extreme := pick(g.dice, [2]string{"arg_min", ""}, [2]string{"arg_max", " DESC"})
		return output{either(fmt.Sprintf("%s(%s, n)", extreme[0], value),
			fmt.Sprintf("first(%[1]s ORDER BY n%[2]s, %[1]s%[2]s) FILTER (WHERE n IS NOT NULL AND %[1]s IS NOT NULL)", value, extreme[1])), name}
	case 1:
		return output{pick(g.dice, either("approx_count_distinct(k)", "count(DISTINCT k)"),
			either("approx_quantile(x, 0.5)", "quantile_disc(x, 0.5)")) + filter, "approx" + name}
	case 2:
		return output{pick(g.dice, "sum(d) / nullif(count(DISTINCT k), 0)", "max(n) - min(n)", "coalesce(sum(n), 0) + count(g)", "count_if(n > 5)"), name}
	case 3:
		return output{pick(g.dice, "bool_or(n > 15)", "bool_and(d > 0)") + filter, name}
	case 7:
		return output{pick(g.dice, "median("+pick(g.dice, "n", "d", "x", "g")+")", "median(DISTINCT n)", "quantile_disc("+value+", 0.25)",
			"percentile_cont(0.75) WITHIN GROUP (ORDER BY "+pick(g.dice, "n", "x", "d DESC")+")", "percentile_disc(0.5) WITHIN GROUP (ORDER BY "+value+" DESC)") + filter, name}
	case 8:
		return output{pick(g.dice, "covar_pop("+number+", k)"+filter, "covar_samp(x, "+number+")"+filter, either("corr(n, d)", "nullif(corr(n, d), 'nan')")), name}
	case 4, 5, 6:
		return output{fmt.Sprintf(pick(g.dice, "count(%s)", "count(DISTINCT %s)", "min(%s)", "max(%s)"), value) + filter, name}
	}
	return output{fmt.Sprintf(pick(g.dice, "sum(%s)", "avg(%s)", "sum(DISTINCT %s)", "avg(DISTINCT %s)", "stddev(%s)", "var_pop(%s)"), number) + filter, name}
}

// period adds from and to, or either, and gives them as a condition on start.
func (g *generator) period(params url.Values, start string) string {
	ends := []time.Time{pick(g.dice, g.moment(g.almanac), g.midnight(g.IntN(3))), pick(g.dice, g.moment(g.almanac), g.midnight(2+g.IntN(3)))}
	slices.SortFunc(ends, time.Time.Compare)
	condition := "true"
	for i, end := range [][2]string{{"from", ">="}, {"to", "<"}} {
		if g.chance(60) {
			params.Set(end[0], ends[i].Format(time.RFC3339Nano))
			condition += fmt.Sprintf(" AND %s %s %s", start, end[1], instant(ends[i]))
		}
	}
	return condition
}

// rollUp asks for an aggregate with by, grain, from, to and where. DuckDB starts again from the rows.
func (g *generator) rollUp(a *aggregate) question {
	params, groups := url.Values{}, slices.Clone(a.groups)
	where, after := a.where+" AND "+g.period(params, a.start), "true"
	for _, o := range a.groups {
		if o.name == "k" && g.chance(40) {
			params.Add("where", pick(g.dice, "k < 4", "k IS NULL OR k = 0", "k IN (0, 2, 5)"))
			where += " AND (" + params.Get("where") + ")"
		}
	}
	if g.chance(25) {
		after = pick(g.dice, "c > 1", "s > 20")
		params.Add("where", after)
	}
	widen := a.grains != nil && g.chance(40)
	if widen || g.chance(70) {
		groups = slices.DeleteFunc(groups, func(o output) bool { return o.name == "e" || (o.name != "w" || !widen && !a.hops) && g.chance(50) })
		var by []string
		for _, o := range groups {
			by = append(by, o.name)
		}
		params.Set("by", strings.Join(by, ","))
	}
	if widen {
		params.Set("grain", pick(g.dice, a.grains...))
		groups[0].expr = trunc(params.Get("grain"), groups[0].expr)
	}
	return question{table: a.name, params: params, sql: "FROM (" + a.selectSQL(groups, where) + ") WHERE " + after}
}

// derived reads aggregates. It has the time column w if timed.
func (g *generator) derived(aggregates []*aggregate) (r *relation, timed bool) {
	a := pick(g.dice, aggregates...)
	in := a.relation
	if g.chance(25) && len(in.inputs[0].inputs) == 0 { // the same GROUP BY, as a step of this model
		in = &relation{name: "(" + a.sql + ")", inputs: in.inputs}
	}
	var names, keys []string
	for _, o := range a.groups {
		if names = append(names, o.name); o.name != "w" && o.name != "e" {
			keys = append(keys, o.name)
		}
	}
	list := func(columns ...string) string { return strings.Join(slices.Concat(names, columns), ", ") }
	forms := []string{
		"SELECT count(*) AS groups, sum(c) AS c, max(s) AS most, avg(c) AS mean, count(DISTINCT c) AS sizes FROM %s a",
		"SELECT c, count(*) AS groups, sum(s) AS s FROM %s a GROUP BY 1 HAVING sum(s) > 0",
	}
	if !a.timedByStart() || g.chance(30) {
		forms = append(forms,
			"SELECT c, s > 20 AS large, grouping(c, s > 20) AS level, sum(s) AS total FROM %s a GROUP BY "+pick(g.dice, "ROLLUP", "CUBE")+" (c, s > 20)",
			"SELECT c FROM %[1]s a "+pick(g.dice, "INTERSECT", "EXCEPT", "INTERSECT ALL", "EXCEPT ALL")+" SELECT c - 1 FROM %[1]s b",
			"SELECT v.size, count(c) AS groups FROM (VALUES (1), (2), (NULL), (99)) v(size) LEFT JOIN %s a ON a.c = v.size GROUP BY ALL")
		forms = append(forms, "SELECT c, s FROM %s a ORDER BY s DESC, c LIMIT 5 OFFSET 1")
		if !a.timed() {
			forms = append(forms, "SELECT "+list("c", "dense_rank() OVER (ORDER BY c DESC) AS place", either("c / sum(c) OVER ()", "c / nullif(sum(c) OVER (), 0)")+" AS share")+" FROM %s a")
		}
		return over(fmt.Sprintf(pick(g.dice, forms...), in.name), in), false
	}
	series := "ORDER BY " + list("c")
	if keys != nil {
		series = "PARTITION BY " + strings.Join(keys, ", ") + " " + series
	}
	forms = []string{
		"SELECT w, count(*) AS groups, sum(s) AS s, max(c) AS most FROM %s a GROUP BY 1 HAVING sum(c) > 1",
		"SELECT * FROM (SELECT " + list("s", pick(g.dice, "rank", "dense_rank")+"() OVER (PARTITION BY w ORDER BY s DESC) AS place") + " FROM %s a) ranked WHERE place <= 2",
		"SELECT " + list("sum(s) OVER ("+series+" ROWS UNBOUNDED PRECEDING) AS running", "c - lag(c) OVER ("+series+") AS growth") + " FROM %s a",
		"SELECT " + list("s") + " FROM %s a QUALIFY rank() OVER (PARTITION BY w ORDER BY c) = 1",
		"SELECT " + list("c") + " FROM %s a ORDER BY s DESC, " + list("c") + " LIMIT 7",
		"SELECT " + list("c") + " FROM %[1]s a WHERE c >= (SELECT avg(c) FROM %[1]s b)",
		"SELECT w, c FROM %[1]s a WHERE c NOT IN (SELECT max(c) FROM %[1]s b GROUP BY w) UNION ALL SELECT w, -c FROM %[1]s c WHERE s > 30",
		"SELECT coalesce(a.w, b.w) AS w, a.c, b.s FROM (SELECT * FROM %[1]s p WHERE c = 1) a FULL JOIN (SELECT w, max(s) AS s FROM %[1]s q WHERE c > 1 GROUP BY 1) b ON a.w = b.w",
	}
	if !strings.Contains(a.groups[0].expr, "AS date") {
		unit := pick(g.dice, "day", "month")
		if strings.Contains(a.groups[0].expr, "week") { // a range of months would cut a week, and is refused
			unit = "day"
		}
		forms = append(forms, "SELECT "+trunc(unit, "w")+" AS w, max(c) AS peak, sum(s) AS s FROM %s a GROUP BY 1",
			"SELECT "+list("sum(c) OVER (ORDER BY w RANGE "+interval(1500)+" PRECEDING) AS lately")+" FROM %s a",
			"SELECT a.w, a.c, b.c AS before FROM %[1]s a LEFT JOIN (SELECT w, sum(c) AS c FROM %[1]s p GROUP BY 1) b ON b.w = a.w - INTERVAL '24 hours'")
	}
	if slices.Contains(keys, "k") {
		forms = append(forms, "SELECT w, m.label, sum(c) AS c, sum(c * m.price) AS worth FROM %s a LEFT JOIN dim_one m ON m.k = a.k GROUP BY 1, 2")
	}
	if b := pick(g.dice, aggregates...); b.timedByStart() && g.chance(25) {
		return over(fmt.Sprintf("SELECT a.w, a.c, a.s, b.c AS other FROM %s a %s JOIN (SELECT w, sum(c) AS c FROM %s GROUP BY 1) b ON %s",
			in.name, pick(g.dice, "LEFT", "INNER"), b.name, either("a.w = b.w", "as_instant(a.w) = as_instant(b.w)")), in, b.relation), true
	}
	return over(fmt.Sprintf(pick(g.dice, forms...), in.name), in), true
}
