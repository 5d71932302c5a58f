package expr

import (
	"math"
	"math/bits"
	"slices"

	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/data/decimal"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

func init() {
	defineRule(bindArithmetic, "+", "-", "*", "/", "%")
	defineRule(bindNegation, "neg")
	alias("%", "mod")
	define("+",
		fixed(tBigint, addIntRows, tBigint, tBigint),
		fixed(tDouble, pure2(func(x, y float64) float64 { return x + y }), tDouble, tDouble),
		exact(decimal.Int128.Add, sumType))
	define("-",
		fixed(tBigint, subtractIntRows, tBigint, tBigint),
		fixed(tDouble, pure2(func(x, y float64) float64 { return x - y }), tDouble, tDouble),
		exact(decimal.Int128.Sub, sumType))
	define("*",
		fixed(tBigint, map2(multiplyInts), tBigint, tBigint),
		fixed(tDouble, pure2(func(x, y float64) float64 { return x * y }), tDouble, tDouble),
		exact(decimal.Int128.Mul, productType))
	define("/", fixed(tDouble, dividing(func(x, y float64) float64 { return x / y }), tDouble, tDouble))
	define("%",
		fixed(tBigint, dividing(func(x, y int64) int64 { return x % y }), tBigint, tBigint),
		fixed(tDouble, dividing(math.Mod), tDouble, tDouble),
		fixed(tDecimal, dividing(decimalRemainder), tDecimal, tDecimal).typedBy(firstType))
	define("neg",
		fixed(tBigint, map1(negateInt), tBigint),
		fixed(tDouble, pure1(func(x float64) float64 { return -x }), tDouble),
		fixed(tDecimal, pure1(decimal.Int128.Neg), tDecimal).typedBy(firstType),
		fixed(tInterval, map1(negateInt), tInterval))
}

func bindNegation(b Binder, name string, args []plan.Expr) (plan.Expr, error) {
	if len(args) == 1 && args[0].Type == tInterval {
		return b.Call("*", args[0], bigintConst(-1))
	}
	return b.resolve(name, args...)
}

func bindArithmetic(b Binder, op string, args []plan.Expr) (plan.Expr, error) {
	switch {
	case len(args) == 1 && op == "-":
		return b.Call("neg", args...)
	case len(args) == 1 && op == "+" && args[0].Type.Numeric():
		return args[0], nil
	case len(args) != 2:
		return plan.Expr{}, mismatch(op, args)
	case slices.ContainsFunc(args, func(e plan.Expr) bool { return isTime(e.Type) || e.Type == tInterval }):
		return b.timeArithmetic(op, args[0], args[1])
	}
	if t, err := commonType(args); err == nil && t.Kind == column.Decimal && op != "/" {
		if args, err = b.decimalOperands(op, args, t); err != nil {
			return plan.Expr{}, err
		}
	}
	return b.resolve(op, args...)
}

// decimalOperands makes both sides decimals: as they are for a product, and
// otherwise of one scale.
func (b Binder) decimalOperands(op string, args []plan.Expr, common column.Type) (_ []plan.Expr, err error) {
	common.Precision = min(common.Precision, decimal.MaxPrecision)
	for i, arg := range args {
		to := common
		if arg.Type.Numeric() && (op == "*" || op != "%" && arg.Type.Scale == common.Scale) {
			to = asDecimal(arg)
		}
		if args[i], err = b.Cast(arg, to, false); err != nil {
			return nil, err
		}
	}
	return args, nil
}

func sumType(args []plan.Expr) (column.Type, error) {
	t := widestDecimal(args)
	return column.DecimalType(min(t.Precision+1, decimal.MaxPrecision), t.Scale), nil
}

func productType(args []plan.Expr) (column.Type, error) {
	x, y := args[0].Type, args[1].Type
	if x.Scale+y.Scale > decimal.MaxPrecision {
		return x, refuse("%s * %s needs %d places, and a decimal has at most %d", x, y, x.Scale+y.Scale, decimal.MaxPrecision).
			WithHint("round one side first, or cast it to double")
	}
	return column.DecimalType(min(x.Precision+y.Precision, decimal.MaxPrecision), x.Scale+y.Scale), nil
}

// exact is an operation on decimals. Its result type holds any result unless it
// is at the limit of 38 digits.
func exact(op func(x, y decimal.Int128) (decimal.Int128, bool), typed func([]plan.Expr) (column.Type, error)) overload {
	return fixed(tDecimal, func(c *call) {
		x, y, out := c.args[0].Decimals, c.args[1].Decimals, c.out.Decimals
		capped := c.Type.Precision == decimal.MaxPrecision
		for _, row := range c.rows {
			var ok bool
			if out[row], ok = op(x[row], y[row]); !ok || capped && !out[row].Fits(decimal.MaxPrecision) {
				c.fail(row, errOverflow)
			}
		}
	}, tDecimal, tDecimal).typedBy(typed)
}

// dividing gives NULL where the divisor is zero.
func dividing[T scalar](op func(x, y T) T) kernel {
	return func(c *call) {
		var zero T
		x, y, out := values[T](c.args[0]), values[T](c.args[1]), values[T](c.out)
		for _, row := range c.rows {
			if y[row] == zero {
				c.out.Nulls[row] = true
			} else {
				out[row] = op(x[row], y[row])
			}
		}
	}
}

func decimalRemainder(x, y decimal.Int128) decimal.Int128 {
	_, rest := x.QuoRem(y)
	return rest
}

// addIntRows looks for the rows that overflow only if any does.
func addIntRows(c *call) {
	x, y, out, overflows := c.args[0].Ints, c.args[1].Ints, c.out.Ints, int64(0)
	for _, row := range c.rows {
		sum := x[row] + y[row]
		out[row], overflows = sum, overflows|(x[row]^sum)&(y[row]^sum)
	}
	if overflows < 0 {
		map2(addInts)(c)
	}
}

func subtractIntRows(c *call) {
	x, y, out, overflows := c.args[0].Ints, c.args[1].Ints, c.out.Ints, int64(0)
	for _, row := range c.rows {
		difference := x[row] - y[row]
		out[row], overflows = difference, overflows|(x[row]^y[row])&(x[row]^difference)
	}
	if overflows < 0 {
		map2(subtractInts)(c)
	}
}

func addInts(x, y int64) (int64, error) {
	sum := x + y
	return checked(sum, (x^sum)&(y^sum) >= 0)
}

func subtractInts(x, y int64) (int64, error) {
	difference := x - y
	return checked(difference, (x^y)&(x^difference) >= 0)
}

func multiplyInts(x, y int64) (int64, error) {
	high, low := bits.Mul64(uint64(x), uint64(y))
	signedHigh := int64(high) - (x>>63)&y - (y>>63)&x
	return checked(int64(low), signedHigh == int64(low)>>63)
}

func negateInt(x int64) (int64, error) { return subtractInts(0, x) }
