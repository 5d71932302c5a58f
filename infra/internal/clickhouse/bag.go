package clickhouse

import (
	"fmt"

	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// finishedBag is SQL that merges a stored bag and applies its function to the values that
// are left: those added more often than retracted. An exact sum comes as an Int256. It
// reports false for the functions that only Tideline computes, and for a state that is no bag.
//
// retracted, if not empty, names the set of the members that any row takes back. Only their weights
// are then added up, since sumMap takes some sixty times as long for a member as a set does.
func finishedBag(s plan.State, stored int, retracted string) (sql string, ok bool) {
	members, weights, sure := stateName(stored), weightName(stored), ""
	if retracted != "" {
		sure = fmt.Sprintf("arrayFilter(x -> x NOT IN %s, %s)", retracted, members)
		weights = fmt.Sprintf("arrayFilter((n, x) -> x IN %s, %s, %s)", retracted, weights, members)
		members = fmt.Sprintf("arrayFilter(x -> x IN %s, %s)", retracted, members)
	}
	merged := fmt.Sprintf("sumMap(%s, %s)", members, weights)
	left := func(array string) string { return fmt.Sprintf("arrayFilter((x, n) -> n > 0, %s, %s.2)", array, merged) }
	values, count, double := left(merged+".1"), "toInt64(arrayCount(n -> n > 0, "+merged+".2))", s.Input.Kind == column.Double
	if retracted != "" {
		values, count = fmt.Sprintf("arrayConcat(groupUniqArrayArray(%s), %s)", sure, values), fmt.Sprintf("toInt64(uniqExactArray(%s)) + %s", sure, count)
	}
	if double {
		values = "arrayMap(x -> reinterpretAsFloat64(x), " + values + ")"
	}
	switch {
	case !s.Bag:
		return "", false
	case s.Op == plan.Distinct:
		return count, true
	case s.Op == plan.Min && double:
		sql = fmt.Sprintf("if(arrayAll(x -> isNaN(x), %s), nan, arrayMin(arrayFilter(x -> NOT isNaN(x), %[1]s)))", values)
	case s.Op == plan.Max && double:
		sql = fmt.Sprintf("if(arrayExists(x -> isNaN(x), %s), nan, arrayMax(%[1]s))", values)
	case s.Op == plan.Min || s.Op == plan.Max:
		sql = fmt.Sprintf("arrayReduce('%s', %s)", s.Op, values)
	case s.Op == plan.Sum && double:
		terms := values
		if !s.Once {
			terms = fmt.Sprintf("arrayMap((x, n) -> x * n, %s, %s)", values, left(merged+".2"))
		}
		sql = fmt.Sprintf("if(isFinite(arraySum(%s)), arrayReduce('sumKahan', %[1]s), arraySum(%[1]s))", terms)
	case s.Op == plan.Sum && s.Once:
		sql = "arrayReduce('sum', arrayMap(x -> toInt256(x), " + values + "))"
	default:
		return "", false
	}
	return fmt.Sprintf("if(empty(%s), NULL, %s)", values, sql), true
}

// retractedIn names, for finishedBag, the members of a bag that the selection's rows take back.
// It gives no name for a sum, which needs every weight, or the members in their order.
func (q *selection) retractedIn(s plan.State, stored int) string {
	if !q.Finish || !s.Bag || s.Op != plan.Distinct && s.Op != plan.Min && s.Op != plan.Max {
		return ""
	}
	name := fmt.Sprintf("retracted%d", len(q.with))
	q.with = append(q.with, fmt.Sprintf("%s AS (SELECT arrayJoin(arrayFilter((x, n) -> n <= 0, %s, %s)) %s)", name, stateName(stored), weightName(stored), q.from))
	return name
}
