//go:build duckdb

package oracle

import "fmt"

// unnested gives each row once for each element of a list that it makes from its own values.
func (g *generator) unnested() *relation {
	in := g.input()
	list := pick(g.dice,
		"[{'g': s.g, 'n': s.n}, NULL, {'g': 'z', 'n': s.k}][2 - s.id % 2:]",
		"list_transform(string_split(s.g, ' '), (word, place) -> {'g': word, 'n': place * s.n})",
		"list_transform(list_filter(range(s.id % 4), i -> i <> coalesce(s.k, 1)), i -> struct_pack(g := s.g[i + 1], n := i))",
		"list_sort(list_concat([{'g': upper(s.g), 'n': list_max([s.n, s.k]) + 1}], [{'g': upper(array_to_string([s.k, s.n], '-')), 'n': list_position([s.k, s.n], 2)}]))")
	join := pick(g.dice, ", %s", " CROSS JOIN %s", " LEFT JOIN %s ON true", " JOIN %s ON e.n <> s.k")
	return over(fmt.Sprintf("SELECT s.t, s.%s AS u, s.id, s.k, e.g AS g, %s AS n, s.d, s.x\nFROM %s s%s WHERE %s", in.other(), pick(g.dice, "e.n", "nth"), in.name,
		fmt.Sprintf(join, "unnest("+list+") WITH ORDINALITY AS l(e, nth)"), pick(g.dice, "true", "nth = 1", "s.k = ANY ([e.n, nth])", g.condition("s."))), in)
}

// collected joins a stream to aggregates that depend on an order. None leaves a tie between unequal values.
func (g *generator) collected() *relation {
	in, other := g.input(), g.input()
	order := " ORDER BY " + pick(g.dice, "t", "t DESC", "d DESC NULLS FIRST", "g NULLS FIRST, x DESC") + ", n, g, d"
	lists := over(fmt.Sprintf("SELECT k, array_agg(%s) AS ns, %s AS g, %s AS d FROM %s WHERE %s GROUP BY 1",
		pick(g.dice, "n"+order, "DISTINCT n ORDER BY n DESC"), pick(g.dice, "string_agg(g, ''"+order+")", "string_agg(DISTINCT g ORDER BY g)"),
		pick(g.dice, "first", "last", "any_value")+"(d"+order+")", other.name, g.where(30, "")), other)
	lists.inline, lists.name = true, fmt.Sprint("with_", len(g.streams), "_lists")
	return over(fmt.Sprintf("SELECT s.t, s.%s AS u, s.id, s.k, right(a.g, 3) AS g, %s AS n, a.d, s.x\nFROM %s s %s JOIN %s a ON a.k = s.k", in.other(),
		pick(g.dice, "a.ns[2]", "a.ns[-1]", "len(a.ns)", "list_position(a.ns, s.n)"), in.name, pick(g.dice, "LEFT", "INNER"), lists.name), in, lists)
}
