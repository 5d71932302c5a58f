package agg

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/data/decimal"
)

// cells is the storage of an accumulator that has one T for each group.
type cells[T any] struct{ of []T }

func (c *cells[T]) grow(n int) { c.of = extended(c.of, n) }
func (c *cells[T]) seal(bool)  {}
func (c *cells[T]) bytes() int { return len(c.of) * int(unsafe.Sizeof(c.of[0])) }
func (c *cells[T]) reset()     { c.of = c.of[:0] }

type count struct{ cells[int64] }

func (a *count) add(in input) {
	if len(a.of) == 1 && in.weights == nil {
		a.of[0] += int64(len(in.rows))
		return
	}
	for _, row := range in.rows {
		a.of[in.groups[row]] += in.weight(row)
	}
}

func (a *count) merge(in input) error {
	in.weights = in.values.Ints
	a.add(in)
	return nil
}

func (a *count) state(out *output, group int32, _ bool) bool {
	out.AppendInt(a.of[group])
	a.of[group] = 0
	return false
}

func (a *count) result(out *output, group int32) error {
	out.AppendInt(a.of[group])
	return nil
}

// total is a sum in 192 bits, which 2^63 values of 38 digits cannot wrap. So
// whether a sum overflows depends on its result alone, not on the order.
type total struct {
	lo, mid, hi uint64
	seen        bool
}

func (t *total) add(x decimal.Int128) {
	var carry uint64
	t.lo, carry = bits.Add64(t.lo, x.Lo, 0)
	t.mid, carry = bits.Add64(t.mid, uint64(x.Hi), carry)
	t.hi += uint64(x.Hi>>63) + carry
	t.seen = true
}

func (t *total) addTimes(x decimal.Int128, times int64) {
	if times < 0 {
		x, times = x.Neg(), -times
	}
	over, lo := bits.Mul64(x.Lo, uint64(times))
	hi, mid := bits.Mul64(uint64(x.Hi), uint64(times))
	mid, carry := bits.Add64(mid, over, 0)
	hi += uint64(x.Hi>>63)*uint64(times) + carry
	t.lo, carry = bits.Add64(t.lo, lo, 0)
	t.mid, carry = bits.Add64(t.mid, mid, carry)
	t.hi += hi + carry
	t.seen = true
}

// narrow reports whether t has at most 38 digits, and if so returns it.
func (t *total) narrow() (decimal.Int128, bool) {
	x := decimal.Int128{Hi: int64(t.mid), Lo: t.lo}
	return x, t.hi == uint64(x.Hi>>63) && x.Fits(decimal.MaxPrecision)
}

var largestDecimal, _ = decimal.Pow10(decimal.MaxPrecision).Sub(decimal.FromInt64(1))

// take removes as much of t as a decimal holds, and reports whether any is left.
func (t *total) take() (x decimal.Int128, more bool) {
	x, fits := t.narrow()
	if fits {
		*t = total{}
		return x, false
	}
	if x = largestDecimal; int64(t.hi) < 0 {
		x = x.Neg()
	}
	t.add(x.Neg())
	return x, true
}

// AppendSum adds to out the states, each of at most 38 digits, that make up a
// sum given as the words of a 192-bit integer in two's complement.
func AppendSum(out *column.Vector, lo, mid, hi uint64) {
	t := total{lo: lo, mid: mid, hi: hi}
	for more := true; more; {
		var x decimal.Int128
		x, more = t.take()
		out.AppendDecimal(x)
	}
}

// ErrOverflow is why a sum has no result.
var ErrOverflow = diag.New(diag.BadQuery, "a sum overflows: it has more than %d digits", decimal.MaxPrecision).
	WithHint("cast the summed value to a decimal with a smaller scale, or to double")

type exactSum struct{ cells[total] }

func (a *exactSum) add(in input) {
	wide := in.values.Type.Kind == column.Decimal
	if len(a.of) == 1 && !wide && in.weights == nil && len(in.rows) > 0 {
		a.of[0].add(sumOf(in.values.Ints, in.rows))
		return
	}
	for _, row := range in.rows {
		var x decimal.Int128
		if wide {
			x = in.values.Decimals[row]
		} else {
			x = decimal.FromInt64(in.values.Ints[row])
		}
		if t := &a.of[in.groups[row]]; in.weights == nil {
			t.add(x)
		} else {
			t.addTimes(x, in.weights[row])
		}
	}
}

// sumOf adds in registers, where a group's total would be stored and loaded again for each row.
func sumOf(values []int64, rows []int32) (sum decimal.Int128) {
	for _, row := range rows {
		lo, carry := bits.Add64(sum.Lo, uint64(values[row]), 0)
		sum.Lo, sum.Hi = lo, sum.Hi+values[row]>>63+int64(carry)
	}
	return sum
}

func (a *exactSum) merge(in input) error {
	a.add(in)
	return nil
}

func (a *exactSum) state(out *output, group int32, _ bool) bool {
	if !a.of[group].seen {
		out.AppendNull()
		return false
	}
	x, more := a.of[group].take()
	out.AppendDecimal(x)
	return more
}

func (a *exactSum) result(out *output, group int32) error {
	if a.state(out, group, true) {
		return ErrOverflow
	}
	return nil
}

// compensated is a sum of doubles, with what rounding has lost of it (Neumaier).
type compensated struct {
	sum, lost float64
	seen      bool
}

func (c *compensated) add(x float64) {
	sum := c.sum + x
	part := sum - c.sum
	c.lost += (c.sum - (sum - part)) + (x - part)
	c.sum, c.seen = sum, true
}

func (c *compensated) value() float64 {
	if math.IsNaN(c.lost) { // the sum is not finite
		return c.sum
	}
	return c.sum + c.lost
}

type floatSum struct{ cells[compensated] }

func (a *floatSum) add(in input) {
	for _, row := range in.rows {
		c, x := &a.of[in.groups[row]], in.values.Floats[row]
		if in.weights == nil {
			c.add(x)
			continue
		}
		times := float64(in.weights[row])
		product := float64(x * times) // the conversion rounds here, and forbids fusing
		c.add(product)
		c.lost += math.FMA(x, times, -product)
	}
}

func (a *floatSum) merge(in input) error {
	a.add(in)
	return nil
}

func (a *floatSum) state(out *output, group int32, first bool) bool {
	if c := &a.of[group]; first && c.seen {
		out.AppendFloat(c.value())
	} else {
		out.AppendNull()
	}
	return false
}

func (a *floatSum) result(out *output, group int32) error {
	a.state(out, group, true)
	return nil
}
