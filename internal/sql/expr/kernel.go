package expr

import (
	"errors"
	"strings"

	"github.com/go-faster/jx"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/data/decimal"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// Kernels return these as they are, so a row that fails under TRY_CAST costs no
// allocation. errNull is no failure: it makes the result NULL.
var (
	errNull     = errors.New("NULL")
	errOverflow = errors.New("out of range")
)

// site is a call that is being compiled.
type site struct {
	plan.Expr
	zone *calendar.Zone
}

// kernel sets c.out at c.rows from c.args. Unless its overload is lenient, no
// argument is NULL on those rows.
type kernel func(c *call)

// call is the node of a function that evaluates all of its arguments.
type call struct {
	site
	operands []node
	run      kernel
	lenient  bool

	frame   *frame
	args    []*column.Vector
	out     *column.Vector
	rows    []int32
	live    []int32
	scratch []byte
	items   [][]column.Item // by argument
	arena   []byte
	made    int       // bytes of text since forget last cleared them
	json    jx.Writer // over scratch
}

func newCall(s site, operands []node, out *column.Vector) (*call, error) {
	o, ok := boundOverload(s.Expr)
	if !ok {
		return nil, refuse("the plan calls %s, which this program does not have", signature(s.Func, s.Args)).
			WithHint("run the release that compiled it, with the same Go functions registered")
	}
	run, err := o.build(s)
	return &call{site: s, operands: operands, run: run, lenient: o.lenient, args: make([]*column.Vector, len(operands)), out: out}, err
}

func (c *call) eval(f *frame, sel []int32) *column.Vector {
	c.frame, c.rows = f, sel
	c.forget()
	prepare(c.out, f)
	for i, operand := range c.operands {
		c.args[i] = operand.eval(f, sel)
		if !c.lenient && c.args[i].HasNulls() {
			c.skipNulls(c.args[i].Nulls)
		}
	}
	c.run(c)
	for _, operand := range c.operands {
		if inner, ok := operand.(*call); ok {
			inner.forget()
		}
	}
	return c.out
}

// prepare sizes a node's vector for the batch, with no row NULL.
func prepare(out *column.Vector, f *frame) {
	out.Resize(f.batch.N)
	clear(out.Nulls)
}

func (c *call) skipNulls(nulls []bool) {
	live := c.live[:0]
	for _, row := range c.rows {
		if nulls[row] {
			c.out.Nulls[row] = true
		} else {
			live = append(live, row)
		}
	}
	c.live, c.rows = live, live
}

func (c *call) fail(row int32, err error) {
	c.out.Nulls[row] = true
	if !errors.Is(err, errNull) && !strings.HasPrefix(c.Func, "try_") && !c.frame.failed.Has(row) {
		c.frame.failed.Add(row, c.describe(row, err))
	}
}

// failBecause is fail with a reason that is complete.
func (c *call) failBecause(row int32, reason string) {
	c.out.Nulls[row] = true
	c.frame.failed.Add(row, reason)
}

// setText makes a copy of text, which grew from c.scratch, a row's result. The
// arena is never reused, since strings in vectors may be kept.
func (c *call) setText(row int32, text []byte, err error) {
	const largestChunk = 32 << 10
	if err == nil && len(text) > shortText && !c.mayGrow(row, len(text)) {
		c.scratch, err = text[:0], errGrowth
	}
	if err != nil {
		c.fail(row, err)
		return
	}
	if len(text) > cap(c.arena)-len(c.arena) {
		c.arena = make([]byte, 0, max(len(text), min(2*cap(c.arena)+64, largestChunk)))
	}
	c.made += len(text)
	start := len(c.arena)
	c.arena = append(c.arena, text...)
	c.out.Texts[row], c.scratch = column.String(c.arena[start:]), text[:0]
}

// scalar is what vectors hold.
type scalar interface {
	int64 | float64 | decimal.Int128 | string
}

func values[T scalar](v *column.Vector) (s []T) {
	switch p := any(&s).(type) {
	case *[]int64:
		*p = v.Ints
	case *[]float64:
		*p = v.Floats
	case *[]decimal.Int128:
		*p = v.Decimals
	case *[]string:
		*p = v.Texts
	}
	return s
}

// pure1, pure2 and pure3 make kernels of functions that cannot fail.
func pure1[A, R scalar](fn func(A) R) kernel {
	return func(c *call) {
		a, out := values[A](c.args[0]), values[R](c.out)
		for _, row := range c.rows {
			out[row] = fn(a[row])
		}
	}
}

func pure2[A, B, R scalar](fn func(A, B) R) kernel {
	return func(c *call) {
		a, b, out := values[A](c.args[0]), values[B](c.args[1]), values[R](c.out)
		for _, row := range c.rows {
			out[row] = fn(a[row], b[row])
		}
	}
}

func pure3[A, B, C, R scalar](fn func(A, B, C) R) kernel {
	return func(c *call) {
		x, y, z, out := values[A](c.args[0]), values[B](c.args[1]), values[C](c.args[2]), values[R](c.out)
		for _, row := range c.rows {
			out[row] = fn(x[row], y[row], z[row])
		}
	}
}

// map1, map2 and map3 make kernels of functions that can.
func map1[A, R scalar](fn func(A) (R, error)) kernel {
	return func(c *call) {
		a, out := values[A](c.args[0]), values[R](c.out)
		for _, row := range c.rows {
			var err error
			if out[row], err = fn(a[row]); err != nil {
				c.fail(row, err)
			}
		}
	}
}

func map2[A, B, R scalar](fn func(A, B) (R, error)) kernel {
	return func(c *call) {
		a, b, out := values[A](c.args[0]), values[B](c.args[1]), values[R](c.out)
		for _, row := range c.rows {
			var err error
			if out[row], err = fn(a[row], b[row]); err != nil {
				c.fail(row, err)
			}
		}
	}
}

func map3[A, B, C, R scalar](fn func(A, B, C) (R, error)) kernel {
	return func(c *call) {
		x, y, z, out := values[A](c.args[0]), values[B](c.args[1]), values[C](c.args[2]), values[R](c.out)
		for _, row := range c.rows {
			var err error
			if out[row], err = fn(x[row], y[row], z[row]); err != nil {
				c.fail(row, err)
			}
		}
	}
}

// write1, write2 and write3 make kernels of functions that append new text to an
// empty buffer.
func write1[A scalar](fn func([]byte, A) ([]byte, error)) kernel {
	return func(c *call) {
		a := values[A](c.args[0])
		for _, row := range c.rows {
			text, err := fn(c.scratch, a[row])
			c.setText(row, text, err)
		}
	}
}

func write2[A, B scalar](fn func([]byte, A, B) ([]byte, error)) kernel {
	return func(c *call) {
		a, b := values[A](c.args[0]), values[B](c.args[1])
		for _, row := range c.rows {
			text, err := fn(c.scratch, a[row], b[row])
			c.setText(row, text, err)
		}
	}
}

func write3[A, B, C scalar](fn func([]byte, A, B, C) ([]byte, error)) kernel {
	return func(c *call) {
		x, y, z := values[A](c.args[0]), values[B](c.args[1]), values[C](c.args[2])
		for _, row := range c.rows {
			text, err := fn(c.scratch, x[row], y[row], z[row])
			c.setText(row, text, err)
		}
	}
}

func truth(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

func checked[T scalar](x T, ok bool) (T, error) {
	if !ok {
		return x, errOverflow
	}
	return x, nil
}

// parsed wraps the parser of an argument such as a pattern, so that it runs only
// when the argument changes. A constant that does not parse is an error at once.
func parsed[T any](arg plan.Expr, parse func(string) (T, error)) (func(string) (T, error), error) {
	var last string
	if arg.Value != nil {
		last = arg.Value.Text
	}
	result, err := parse(last)
	if err != nil && arg.Value != nil {
		return nil, err
	}
	return func(text string) (T, error) {
		if text != last {
			last = text
			result, err = parse(text)
		}
		return result, err
	}, nil
}
