package expr

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/data/decimal"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// mirrored gives the comparison that holds when the sides change places.
var mirrored = map[string]string{"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<=", "is_distinct": "is_distinct"}

func init() {
	alias("<>", "!=")
	alias("=", "==")
	for op := range mirrored {
		defineRule(bindComparison, op)
		if op != "is_distinct" {
			define(op, built(tBool, buildComparison, tAny, tAny))
		}
	}
	define("is_distinct", fixed(tBool, distinctRows, tAny, tAny).seeingNulls())
	define("is_null", fixed(tBool, nullRows, tAny).seeingNulls())
	defineRule(bindIn, "in")
	define("in", built(tBool, buildIn, tAny, tAny).repeating())
	defineRule(bindExtreme, "greatest", "least")
	define("greatest", fixed(tAny, extreme(1), tAny).repeating().seeingNulls().typedBy(firstType))
	define("least", fixed(tAny, extreme(-1), tAny).repeating().seeingNulls().typedBy(firstType))
}

func bindComparison(b Binder, op string, args []plan.Expr) (plan.Expr, error) {
	args, err := b.Unify(args...)
	if err != nil {
		return plan.Expr{}, err
	}
	if len(args) == 2 && !isVariable(args[0]) && isVariable(args[1]) {
		return b.resolve(mirrored[op], args[1], args[0])
	}
	return b.resolve(op, args...)
}

func buildComparison(s site) (kernel, error) {
	// The result for a left side that is below, equal to and above the right.
	results := [3]int64{
		truth(strings.Contains(s.Func, "<")), truth(strings.Contains(s.Func, "=")), truth(strings.Contains(s.Func, ">")),
	}
	switch s.Args[0].Type.Kind {
	case column.Double:
		return pure2(func(x, y float64) int64 { return results[1+cmp.Compare(-y, -x)] }), nil // so that NaN is greatest
	case column.Decimal:
		return pure2(func(x, y decimal.Int128) int64 { return results[1+x.Cmp(y)] }), nil
	case column.Text:
		if results[0] == results[2] {
			return func(c *call) {
				x, y, out := c.args[0].Texts, c.args[1].Texts, c.out.Ints
				for _, row := range c.rows {
					out[row] = results[truth(x[row] == y[row])]
				}
			}, nil
		}
		return pure2(func(x, y string) int64 { return results[1+strings.Compare(x, y)] }), nil
	}
	return func(c *call) {
		x, y, out := c.args[0].Ints, c.args[1].Ints, c.out.Ints
		for _, row := range c.rows {
			out[row] = results[truth(x[row] >= y[row])+truth(x[row] > y[row])]
		}
	}, nil
}

func distinctRows(c *call) {
	for _, row := range c.rows {
		c.out.Ints[row] = truth(column.Compare(c.args[0], int(row), c.args[1], int(row)) != 0)
	}
}

func nullRows(c *call) {
	nulls, out := c.args[0].Nulls, c.out.Ints
	for _, row := range c.rows {
		out[row] = truth(nulls[row])
	}
}

// bindIn keeps the constants in a set, and compares with the other items in turn.
func bindIn(b Binder, name string, args []plan.Expr) (plan.Expr, error) {
	args, err := b.Unify(args...)
	if err = cmp.Or(err, arity(name, args, 2, math.MaxInt)); err != nil {
		return plan.Expr{}, err
	}
	set, tests := args[:1:1], [][]plan.Expr{}
	for _, item := range args[1:] {
		if isVariable(item) || isNull(item) {
			tests = append(tests, []plan.Expr{args[0], item})
		} else {
			set = append(set, item)
		}
	}
	if len(set) > 1 {
		tests = slices.Insert(tests, 0, set)
	}
	arms := make([]plan.Expr, len(tests))
	for i, test := range tests {
		if len(test) == 2 {
			arms[i], err = b.Call("=", test...)
		} else {
			arms[i], err = b.resolve(name, test...)
		}
		if err != nil {
			return plan.Expr{}, err
		}
	}
	return b.Call("or", arms...)
}

func buildIn(s site) (kernel, error) {
	items := column.NewVector(s.Args[0].Type, 0)
	for _, item := range s.Args[1:] {
		items.Append(flatten(*item.Value))
	}
	switch items.Type.Kind {
	case column.Double:
		return memberOf(items.Floats), nil
	case column.Decimal:
		return memberOf(items.Decimals), nil
	case column.Text:
		return memberOf(items.Texts), nil
	}
	return memberOf(items.Ints), nil
}

func memberOf[T scalar](items []T) kernel {
	const few = 8
	if len(items) <= few {
		return pure1(func(x T) int64 { return truth(slices.Contains(items, x)) })
	}
	set := make(map[T]int64, len(items))
	for _, item := range items {
		set[item] = 1
	}
	return pure1(func(x T) int64 { return set[x] })
}

func bindExtreme(b Binder, name string, args []plan.Expr) (plan.Expr, error) {
	args, err := b.unifyArms(args)
	if err != nil {
		return plan.Expr{}, err
	}
	return b.resolve(name, args...)
}

// extreme gives the greatest argument that is not NULL, or with sign -1 the least.
func extreme(sign int) kernel {
	return func(c *call) {
		for _, row := range c.rows {
			best, i := c.args[0], int(row)
			for _, v := range c.args[1:] {
				if !v.Nulls[i] && (best.Nulls[i] || sign*column.Compare(v, i, best, i) > 0) {
					best = v
				}
			}
			c.out.Set(i, best.Get(i))
		}
	}
}
