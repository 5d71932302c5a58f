//go:build duckdb

package oracle

import (
	"fmt"
	"slices"
	"strings"
)

// groupedSQL selects some keys and then some results from a table.
func groupedSQL(table string, keys, results []output, where string) string {
	return (&aggregate{from: table, measures: results}).selectSQL(keys, where)
}

// some keeps each of a list by chance, and the first always.
func (g *generator) some(all ...string) (kept []output) {
	for i, e := range all {
		if i == 0 || g.chance(40) {
			kept = append(kept, output{e, fmt.Sprint("r", i)})
		}
	}
	return kept
}

// groupDetail groups a stream's stored rows ad hoc.
func (g *generator) groupDetail(s *relation) question {
	keys := slices.DeleteFunc([]output{
		{pick(g.dice, trunc("hour", "t"), trunc("day", "t"), trunc("month", "t"), "CAST(t AS date)"), "w"}, {pick(g.dice, "k", "k % 3", "n > 5"), "k"}, {"g", "g"},
	}, func(output) bool { return g.chance(50) })
	results := g.some(pick(g.dice, "count(*)", "max(g)"), "count(k)", "sum(n)", "sum(d)", "avg(k)", "min(t)", "max(n)", "count(DISTINCT k)", "sum(DISTINCT k)")
	sql := groupedSQL(s.name, keys, results, pick(g.dice, "true", "k = 99", g.condition("")))
	return question{adHoc: forModel(sql), sql: sql}
}

// regroup rolls an aggregate up ad hoc, with measure or with plain aggregates or both. For measure, DuckDB starts again from the events.
func (g *generator) regroup(a *aggregate) question {
	groups := slices.DeleteFunc(slices.Clone(a.groups), func(o output) bool { return (o.name != "w" || !a.hops) && (o.name == "e" || g.chance(50)) })
	var keys, measures []output
	for i, o := range groups {
		if keys = append(keys, output{o.name, o.name}); o.name == "w" && a.grains != nil && g.chance(50) {
			grain := pick(g.dice, a.grains...)
			keys[i].expr, groups[i].expr = trunc(grain, "w"), trunc(grain, o.expr)
		}
	}
	if g.chance(40) {
		sql := groupedSQL(a.name, keys, g.some(pick(g.dice, "sum(c)", "sum(s)"), "sum(s)", pick(g.dice, "sum(c)", "sum(c)", "max(c)", "count(*)")), "true")
		return question{adHoc: forModel(sql), sql: sql}
	}
	for _, o := range a.measures {
		if measures = append(measures, output{"measure(" + o.name + ")", o.name}); o.name == "c" && len(keys) > 0 && g.chance(30) {
			measures[len(measures)-1].expr = "sum(c)::bigint"
		}
	}
	having := pick(g.dice, "true", "c > 1")
	return question{
		adHoc: forModel(groupedSQL(a.name, keys, measures, "true")) + " HAVING " + strings.Replace(having, "c", "measure(c)", 1),
		sql:   "FROM (" + a.selectSQL(groups, a.where) + ") WHERE " + having,
	}
}
