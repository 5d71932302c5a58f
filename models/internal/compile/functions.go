package compile

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// aggregateCall is a call of an aggregate function that is being taken apart
// into states that merge.
type aggregateCall struct {
	*unit
	at       int32
	name     string
	args     []plan.Expr
	filter   *plan.Expr
	distinct bool
	order    []sortItem
	// descending is the order of WITHIN GROUP.
	descending bool
	// result adds a part to the GROUP BY or the window, and returns its finished value.
	result func(plan.Part) plan.Expr
}

type aggregateFunction struct {
	arguments int
	define    func(aggregateCall) plan.Expr
}

var aggregateFunctions = map[string]aggregateFunction{
	"count":                 {1, aggregateCall.count},
	"count_if":              {1, aggregateCall.countIf},
	"countif":               {1, aggregateCall.countIf},
	"sum":                   {1, aggregateCall.sum},
	"measure":               {1, aggregateCall.measure},
	"avg":                   {1, aggregateCall.avg},
	"mean":                  {1, aggregateCall.avg},
	"min":                   {1, extreme(plan.Min)},
	"max":                   {1, extreme(plan.Max)},
	"bool_and":              {1, logical(plan.Min)},
	"every":                 {1, logical(plan.Min)},
	"bool_or":               {1, logical(plan.Max)},
	"arg_min":               {2, argExtreme(plan.Min)},
	"min_by":                {2, argExtreme(plan.Min)},
	"arg_max":               {2, argExtreme(plan.Max)},
	"max_by":                {2, argExtreme(plan.Max)},
	"first":                 {1, endmost(plan.Min)},
	"last":                  {1, endmost(plan.Max)},
	"any_value":             {1, aggregateCall.anyValue},
	"array_agg":             {1, aggregateCall.arrayAgg},
	"list":                  {1, aggregateCall.arrayAgg},
	"string_agg":            {2, aggregateCall.stringAgg},
	"listagg":               {2, aggregateCall.stringAgg},
	"group_concat":          {2, aggregateCall.stringAgg},
	"approx_count_distinct": {1, aggregateCall.estimate},
	"approx_quantile":       {2, aggregateCall.quantile},
	"median":                {1, aggregateCall.median},
	"percentile_cont":       {2, aggregateCall.continuous},
	"quantile_cont":         {2, aggregateCall.continuous},
	"percentile_disc":       {2, aggregateCall.discrete},
	"quantile_disc":         {2, aggregateCall.discrete},
	"quantile":              {2, aggregateCall.discrete},
	"corr":                  {2, ofPairs(plan.Correlation, 0)},
	"covar_samp":            {2, ofPairs(plan.Covariance, 1)},
	"covar_pop":             {2, ofPairs(plan.Covariance, 0)},
	"variance":              {1, variance(1)},
	"var_samp":              {1, variance(1)},
	"var_pop":               {1, variance(0)},
	"stddev":                {1, deviation(1)},
	"stddev_samp":           {1, deviation(1)},
	"stddev_pop":            {1, deviation(0)},
}

// refusedFunctions gives the way out of functions that users know from elsewhere.
var refusedFunctions = func() map[string]string {
	hints := map[string]string{}
	for names, hint := range map[string]string{
		"random uuid gen_random_uuid":                         "the layers must agree: derive the value from the row's own columns",
		"percent_rank cume_dist":                              "compute it from rank() and count(*) OVER (…)",
		"tumble hop cumulate session tumble_start tumble_end": "a window goes in FROM, as in FROM tumble(TABLE_NAME, TIME_COLUMN, INTERVAL '1 minute'); then group by window_start",
	} {
		for name := range strings.FieldsSeq(names) {
			hints[name] = hint
		}
	}
	return hints
}()

func suggestFunction(name string, known []string) string {
	if hint := diag.Suggest(name, known); strings.HasSuffix(hint, "?") {
		return hint
	}
	return "docs/reference/functions.md lists the functions"
}

// takeApart binds the call's arguments in s, and returns its value in terms of
// what result gives for each of its parts.
func (s scope) takeApart(f *pg.FuncCall, name string, result func(plan.Part) plan.Expr) plan.Expr {
	c := aggregateCall{unit: s.unit, at: f.Location, name: name, args: s.aggregateArgs(f, name), distinct: f.AggDistinct, result: result}
	if f.AggFilter != nil {
		filter := s.within("FILTER", 0).condition(f.AggFilter)
		c.filter = &filter
	}
	s.bindOrder(&c, f)
	function := aggregateFunctions[name]
	switch {
	case !s.withinGroup(f, &c) || poisoned(c.args...) || poisoned(exprsOf(itemsOf(c.order))...) || c.filter != nil && poisoned(*c.filter):
		return poison
	case name == "count" && len(c.args) == 0:
		return result(plan.Part{State: plan.State{Op: plan.Count}, Filter: c.filter})
	case len(c.args) != function.arguments:
		hint := []string{1: "write " + name + "(x); to combine several values, join them into one text with ||", 2: "write " + name + "(x, y)"}[function.arguments]
		if name == "count" {
			hint = "write count(x), or count(DISTINCT (x, y)) for combinations"
		}
		return s.refuse(c.at, hint, "%s cannot take %d arguments", name, len(c.args))
	}
	for i, arg := range c.args {
		if arg.Type == column.IntervalType {
			return s.refuse(c.at, intervalHint, "%s cannot take an interval", name)
		}
		if arg.Type == column.NullType {
			c.args[i] = null(column.BigintType)
		}
	}
	return function.define(c)
}

// aggregateArgs binds a call's arguments. The list in count(DISTINCT (a, b)) becomes
// one value, which is not NULL even if its parts are.
func (s scope) aggregateArgs(f *pg.FuncCall, name string) []plan.Expr {
	counts := name == "count" || name == "approx_count_distinct"
	if !counts || len(f.Args) != 1 || f.Args[0].GetRowExpr() == nil {
		return s.bindAll(f.Args)
	}
	row := text("")
	for _, part := range s.bindAll(f.Args[0].GetRowExpr().Args) {
		if part.Type == column.IntervalType {
			return []plan.Expr{part} // to be refused
		}
		row = s.call(f.Location, "_pair", row, concrete(part))
	}
	return []plan.Expr{row}
}

const intervalHint = "turn it into seconds with extract(epoch FROM …)"

// part adds a state over arg.
func (c aggregateCall) part(state plan.State, arg plan.Expr) plan.Expr {
	if poisoned(arg) {
		return poison
	}
	if state.Op != plan.Count {
		state.Input = arg.Type
	}
	state.Bag = state.Bag || state.Once
	return c.result(plan.Part{State: state, Arg: &arg, Filter: c.filter})
}

func (c aggregateCall) wrongType(wanted string) plan.Expr {
	return c.refuse(c.at, "convert it with CAST or TRY_CAST", "%s needs %s, not %s", c.name, wanted, c.args[0].Type)
}

func (c aggregateCall) number() plan.Expr {
	switch arg := c.args[0]; {
	case arg.Type.Numeric():
		return arg
	case arg.Type == column.BoolType:
		return c.cast(c.at, arg, column.BigintType, false)
	}
	return c.wrongType("a number")
}

func (c aggregateCall) double() plan.Expr { return c.cast(c.at, c.number(), column.DoubleType, false) }

func (c aggregateCall) count() plan.Expr {
	if c.distinct {
		return c.part(plan.State{Op: plan.Distinct}, c.args[0])
	}
	return c.part(plan.State{Op: plan.Count}, c.args[0])
}

// countIf is a sum, so that it is NULL over no values, as in DuckDB.
func (c aggregateCall) countIf() plan.Expr {
	if c.args[0].Type != column.BoolType {
		return c.wrongType("a condition")
	}
	return c.cast(c.at, c.sum(), column.BigintType, false)
}

func (c aggregateCall) sum() plan.Expr {
	return c.part(plan.State{Op: plan.Sum, Once: c.distinct}, c.number())
}

func (c aggregateCall) avg() plan.Expr { return c.call(c.at, "/", c.sum(), c.count()) }

func (c aggregateCall) estimate() plan.Expr { return c.part(plan.State{Op: plan.Estimate}, c.args[0]) }

func extreme(op plan.Op) func(aggregateCall) plan.Expr {
	return func(c aggregateCall) plan.Expr { return c.part(plan.State{Op: op}, c.args[0]) }
}

func logical(op plan.Op) func(aggregateCall) plan.Expr {
	return func(c aggregateCall) plan.Expr {
		if c.args[0].Type != column.BoolType {
			return c.wrongType("a condition")
		}
		return extreme(op)(c)
	}
}

func argExtreme(op plan.Op) func(aggregateCall) plan.Expr {
	return func(c aggregateCall) plan.Expr {
		value, key := c.args[0], c.args[1]
		packed := c.part(plan.State{Op: op}, c.call(c.at, "_pack", key, value))
		return c.call(c.at, "_unpack", packed, null(key.Type), null(value.Type))
	}
}

func variance(correction float64) func(aggregateCall) plan.Expr {
	return func(c aggregateCall) plan.Expr {
		return c.part(plan.State{Op: plan.Variance, Param: correction, Once: c.distinct}, c.double())
	}
}

func deviation(correction float64) func(aggregateCall) plan.Expr {
	return func(c aggregateCall) plan.Expr { return c.call(c.at, "sqrt", variance(correction)(c)) }
}
