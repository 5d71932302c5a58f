package clickhouse

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/agg"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// maxTranslation bounds the SQL of one step, which can double with each level.
const maxTranslation = 128 << 10

// translator writes a model as a SELECT that gives exactly Tideline's rows, whatever
// the reader's settings and the server's time zone data. Values keep the form in
// which they are stored. Whatever it does not know to be exact sets inexact, after
// which its SQL means nothing.
type translator struct {
	store.Views
	w       *warehouse
	inexact bool
	// Every alias is new, and none is a column of the model: in ClickHouse, an alias
	// hides the input column of its name from the rest of its SELECT.
	prefix  string
	aliases int
}

// term is a column or an expression.
type term struct {
	sql string
	t   column.Type
	// dated is set for a timestamp that lies within Views.Days, or in a bucket with one.
	dated bool
}

// relation is a FROM clause and its columns.
type relation struct {
	from  string
	cols  []term
	order []sortKey
}

type sortKey struct {
	term
	descending, nullsFirst bool
}

func newTranslator(w *warehouse, views store.Views, t *plan.Table) *translator {
	x := &translator{Views: views, w: w, prefix: "c_"}
	for slices.ContainsFunc(t.Columns, func(f column.Field) bool { return strings.HasPrefix(f.Name, x.prefix) }) {
		x.prefix += "_"
	}
	return x
}

func (x *translator) giveUp() string {
	x.inexact = true
	return "NULL"
}

func (x *translator) alias() string {
	x.aliases++
	return fmt.Sprint(x.prefix, x.aliases)
}

// nest makes a subquery of a select list and the clauses that follow it.
func (x *translator) nest(list []term, rest string) relation {
	cols, items := slices.Clone(list), make([]string, len(list))
	for i := range cols {
		cols[i].sql = x.alias()
		items[i] = list[i].sql + " AS " + cols[i].sql
	}
	if len(items) == 0 {
		items = []string{"0 AS " + x.alias()}
	}
	from := "FROM (SELECT " + strings.Join(items, ", ") + " " + rest + ")"
	if len(from) > maxTranslation {
		from = x.giveUp()
	}
	return relation{from: from, cols: cols}
}

// keep is nest for a step that keeps the order of its input's rows.
func (x *translator) keep(in relation, list []term, where string) relation {
	width := len(list)
	for _, key := range in.order {
		list = append(slices.Clip(list), key.term)
	}
	out := x.nest(list, in.from+where)
	for i, key := range in.order {
		key.term = out.cols[width+i]
		out.order = append(out.order, key)
	}
	out.cols = out.cols[:width]
	return out
}

func (x *translator) project(in relation, exprs []plan.Expr) relation {
	return x.keep(in, x.exprs(exprs, in.cols), "")
}

func keyTerms(layout *plan.Layout) (keys []term) {
	for i, key := range layout.Keys {
		keys = append(keys, term{sql: keyName(i), t: key.Type, dated: i == layout.Time})
	}
	return keys
}

func joinTerms(terms []term, between string) string {
	parts := make([]string, len(terms))
	for i, t := range terms {
		parts[i] = t.sql
	}
	return strings.Join(parts, between)
}

func groupBy(keys []term) string {
	if len(keys) == 0 {
		return ""
	}
	return " GROUP BY " + joinTerms(keys, ", ")
}

// table gives a model's columns.
func (x *translator) table(t *plan.Table) relation {
	if t.Kind == plan.Derived {
		x.inexact = x.inexact || t.Retention != 0
		return x.node(t.Root)
	}
	rows := x.merged(t)
	if t.Kind == plan.Aggregate {
		return x.project(rows, t.Finish)
	}
	if t.Layout.Retracts { // each row, as often as it counts
		rows = x.nest(rows.cols, fmt.Sprintf("%s ARRAY JOIN range(toUInt64(greatest(%s, 0))) AS %s", rows.from, rows.cols[len(t.Layout.Keys)].sql, x.alias()))
	}
	rows.cols = rows.cols[:len(t.Columns)]
	return rows
}

// merged gives a stored table's keys and then its finished states.
func (x *translator) merged(t *plan.Table) relation {
	layout := t.Layout
	keys, from := keyTerms(layout), x.w.visibleRows(layout)
	if !layout.Merges {
		return x.nest(keys, from)
	}
	if t.Hop != nil && t.Hop.Size != t.Bucket.Size {
		// The server would merge each pane once for each window that holds it.
		x.inexact = x.inexact || t.Hop.Size/t.Hop.Slide > maxOverlap || t.Hop.Cumulative
		window := x.alias()
		from = strings.Replace(from, " WHERE seq", " ARRAY JOIN "+x.windows(t, keys[layout.Time])+" AS "+window+" WHERE seq", 1)
		from += " AND " + window + " >= since"
		keys[layout.Time].sql = window
	}
	list := slices.Clone(keys)
	for i, s := range layout.States {
		list = append(list, term{sql: x.mergeStored(s, i), t: s.ResultType()})
	}
	rows := x.nest(list, from+groupBy(keys))
	switch {
	case !layout.Retracts:
		return rows
	case len(keys) > 0:
		return x.nest(rows.cols, rows.from+" WHERE "+rows.cols[len(keys)].sql+" > 0")
	}
	// A total is a row even when all is taken back.
	list = slices.Clone(rows.cols)
	for i, s := range layout.States {
		empty := x.expr(plan.Const(s.ResultType(), agg.Empty(s)), nil)
		list[i].sql = fmt.Sprintf("if(%s > 0, %s, %s)", rows.cols[0].sql, list[i].sql, empty.sql)
	}
	return x.nest(list, rows.from)
}

func (x *translator) mergeStored(s plan.State, stored int) string {
	finished, can := finishedBag(s, stored, "")
	switch {
	case !can:
		return x.mergeState(s, stateName(stored))
	case exactSum(s):
		return narrowed(finished, s.ResultType())
	}
	return finished
}

func (x *translator) mergeState(s plan.State, name string) string {
	switch {
	case s.Op == plan.Distinct && !s.Bag:
		return "toInt64(uniqExactArray(" + name + "))"
	case !s.Plain():
		return x.giveUp()
	case exactSum(s):
		return narrowed("sum(toInt256("+name+"))", s.ResultType())
	}
	return fmt.Sprintf(mergeOfPlain(s), name)
}

// orderBy puts NaN after all numbers, where ClickHouse would put it next to NULL.
func (x *translator) orderBy(keys []sortKey) string {
	var terms []string
	for _, key := range keys {
		how := " ASC"
		if key.descending {
			how = " DESC"
		}
		if key.nullsFirst {
			how += " NULLS FIRST"
		}
		if key.t.Kind == column.Double {
			terms = append(terms, "isNaN("+key.sql+")"+how)
		}
		terms = append(terms, key.sql+how)
	}
	if len(terms) == 0 {
		return ""
	}
	return " ORDER BY " + strings.Join(terms, ", ")
}
