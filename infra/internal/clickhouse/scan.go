package clickhouse

import (
	"context"
	"fmt"
	"strings"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/agg"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/store"
)

func (w *warehouse) Scan(ctx context.Context, scan store.Scan, emit func(*column.Batch) error) error {
	if err := scan.Check(); err != nil || len(scan.Segments) == 0 {
		return err
	}
	table, err := w.table(scan.Layout.ID)
	if err != nil {
		return err
	}
	q := newSelection(scan, table)
	r := newResult(q, func(b *column.Batch) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return emit(b)
	})
	if err := w.query(ctx, q.sql(), q.into, r.addRow); err != nil {
		return err
	}
	return r.flush()
}

// selection is a scan as a SELECT, with the means to read its rows.
type selection struct {
	store.Scan
	from    string       // with its WHERE
	with    []string     // named subqueries
	keys    []string     // the expression of each key
	states  []plan.State // what the query's rows hold for each state
	list    []string     // the select list
	into    []any        // where each of list is scanned to
	readers []reader     // for each key, and then each state
}

func newSelection(scan store.Scan, table string) *selection {
	q := &selection{Scan: scan, states: scan.ChosenStates()}
	q.from = "FROM " + table + " WHERE " + q.where()
	for _, key := range scan.Keys {
		sql := keyName(key)
		if key == scan.Layout.Time && len(scan.Starts) > 0 {
			sql = fmt.Sprintf("roundDown(%s, %s)", sql, array(scan.Starts))
		}
		q.keys = append(q.keys, sql)
		q.readers = append(q.readers, q.scalar(sql, scan.Layout.Keys[key].Type, key != scan.Layout.Time))
	}
	for i, stored := range scan.States {
		q.readers = append(q.readers, q.state(&q.states[i], stored))
	}
	if len(q.list) == 0 && scan.Layout.Merges {
		q.add("count()", new(uint64))
	} else if len(q.list) == 0 {
		q.add("toUInt8(0)", new(uint8))
	}
	return q
}

func (q *selection) add(sql string, into any) {
	q.list, q.into = append(q.list, sql), append(q.into, into)
}

// state selects a merged state. A set or a bag that the server finishes is from then
// on the plain state with that result.
func (q *selection) state(s *plan.State, stored int) reader {
	name := stateName(stored)
	if q.Layout.Folds != nil {
		name = q.folded(*s, q.Layout.Folds[stored])
	}
	shape, listed := agg.ShapeOf(*s)
	switch finished, can := finishedBag(*s, stored, q.retractedIn(*s, stored)); {
	case can && q.Finish:
		if *s = (plan.State{Op: s.Op, Input: s.Input}); s.Op == plan.Distinct {
			*s = plan.State{Op: plan.Count}
		} else if exactSum(*s) {
			return q.sum(finished)
		}
		return q.scalar(finished, s.StoredType(), nullable(*s))
	case listed && shape.Weighted:
		merged := fmt.Sprintf("sumMap(%s, %s)", name, weightName(stored))
		return q.members(shape, merged+".1", merged+".2")
	case s.Op == plan.Distinct && q.Finish:
		*s = plan.State{Op: plan.Count}
		return q.scalar("toInt64(uniqExactArray("+name+"))", column.BigintType, false)
	case listed:
		return q.members(shape, "groupUniqArrayArray("+name+")", "")
	case !s.Plain():
		return q.array("groupArrayIf("+name+", notEmpty("+name+"))", column.TextType)
	case exactSum(*s) && s.Input.Precision <= 18:
		// It would take 2^64 such values to wrap 128 bits, which are much faster to add.
		return q.sum("toInt256(sum(" + name + "))")
	case exactSum(*s):
		return q.sum("sum(toInt256(" + name + "))")
	}
	return q.scalar(fmt.Sprintf(mergeOfPlain(*s), name), s.StoredType(), nullable(*s))
}

// folded is the state of one row of a detail table.
func (q *selection) folded(s plan.State, key int) string {
	value := "toInt64(1)"
	switch {
	case key < 0:
	case s.Op == plan.Count:
		value = "toInt64(isNotNull(" + keyName(key) + "))"
	case exactSum(s) && q.Layout.Retracts:
		value = "toInt256(" + keyName(key) + ")"
	case exactSum(s):
		value = "toInt128(" + keyName(key) + ")"
	default:
		value = keyName(key)
	}
	if q.Layout.Retracts {
		return "(" + value + " * " + stateName(0) + ")"
	}
	return value
}

func exactSum(s plan.State) bool { return s.Op == plan.Sum && s.Input.Kind != column.Double }

// mergeOfPlain is a format for the state's name. NaN is the greatest double,
// where ClickHouse's min and max pass over it; and its sumKahan turns an
// infinity into NaN.
func mergeOfPlain(s plan.State) string {
	switch double := s.Input.Kind == column.Double; {
	case s.Op == plan.Count:
		return "sum(%s)"
	case s.Op == plan.Sum:
		return "if(isFinite(sum(%[1]s)), sumKahan(%[1]s), sum(%[1]s))"
	case s.Op == plan.Min && double:
		return "ifNull(minIf(%[1]s, NOT isNaN(%[1]s)), max(%[1]s))"
	case s.Op == plan.Max && double:
		return "if(countIf(isNaN(%[1]s)) > 0, nan, max(%[1]s))"
	case s.Op == plan.Min:
		return "min(%s)"
	}
	return "max(%s)"
}

func (q *selection) sql() string {
	sql := "SELECT " + strings.Join(q.list, ", ") + " " + q.from
	if len(q.with) > 0 {
		sql = "WITH " + strings.Join(q.with, ", ") + " " + sql
	}
	if q.Layout.Merges && len(q.keys) > 0 {
		sql += " GROUP BY " + strings.Join(q.keys, ", ")
	}
	switch {
	case q.Cancels():
		return sql + " HAVING sum(" + stateName(0) + ") != 0"
	case q.Layout.Merges || q.Limit <= 0:
		return sql
	case len(q.Order) > 0:
		sql += " ORDER BY " + q.order()
	}
	return fmt.Sprintf("%s LIMIT %d", sql, q.Limit)
}

func (q *selection) where() string {
	terms := []string{inSegments(q.Segments)}
	if q.Layout.Time >= 0 && q.From > calendar.Earliest {
		terms = append(terms, fmt.Sprintf("%s >= %d", keyName(q.Layout.Time), q.From))
	}
	if q.Layout.Time >= 0 && q.To < calendar.Latest {
		terms = append(terms, fmt.Sprintf("%s < %d", keyName(q.Layout.Time), q.To))
	}
	for _, e := range q.Where {
		terms = append(terms, condition(e))
	}
	return strings.Join(terms, " AND ")
}

// order puts NaN after all numbers, where ClickHouse would put it next to NULL.
func (q *selection) order() string {
	var terms []string
	for _, o := range q.Order {
		key, how := q.keys[o.Column], " ASC"
		if o.Descending {
			how = " DESC"
		}
		if o.NullsFirst {
			how += " NULLS FIRST"
		}
		if q.Layout.Keys[q.Keys[o.Column]].Type.Kind == column.Double {
			terms = append(terms, "isNaN("+key+")"+how)
		}
		terms = append(terms, key+how)
	}
	return strings.Join(terms, ", ")
}
