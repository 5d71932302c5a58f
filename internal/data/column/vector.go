package column

import (
	"bytes"
	"cmp"
	"slices"
	"unsafe"

	"github.com/tideline-data/tideline/internal/data/decimal"
)

// Vector is one column of a batch. Nulls and the one slice that its Kind uses
// have an entry per row; the value of a NULL row is unspecified.
//
// The bytes behind a string never change, so a string may be kept. It may be a
// window on a large buffer, though: clone one that is kept for long.
type Vector struct {
	Type     Type
	Nulls    []bool
	Ints     []int64
	Floats   []float64
	Decimals []decimal.Int128
	Texts    []string
}

// NewVector returns a vector of n zero values, none of them NULL.
func NewVector(t Type, n int) *Vector {
	v := &Vector{Type: t}
	v.Resize(n)
	return v
}

// Len is the number of rows.
func (v *Vector) Len() int { return len(v.Nulls) }

// HasNulls reports whether any row is NULL, selected or not. It looks at many rows at a time.
func (v *Vector) HasNulls() bool { return anySet(v.Nulls) }

func anySet(flags []bool) bool {
	return bytes.IndexByte(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(flags))), len(flags)), 1) >= 0
}

// Resize sets the number of rows, reusing memory. Rows past the old length hold
// whatever was there before.
func (v *Vector) Resize(n int) {
	v.Nulls = resize(v.Nulls, n)
	switch v.Type.Kind {
	case Double:
		v.Floats = resize(v.Floats, n)
	case Decimal:
		v.Decimals = resize(v.Decimals, n)
	case Text:
		v.Texts = resize(v.Texts, n)
	default:
		v.Ints = resize(v.Ints, n)
	}
}

func resize[T any](s []T, n int) []T {
	if n > cap(s) {
		s = slices.Grow(s, n-len(s))
	}
	return s[:n]
}

// AppendInt adds a row to a vector held in Ints.
func (v *Vector) AppendInt(x int64) { v.Nulls, v.Ints = append(v.Nulls, false), append(v.Ints, x) }

// AppendFloat adds a row to a Double vector.
func (v *Vector) AppendFloat(x float64) {
	v.Nulls, v.Floats = append(v.Nulls, false), append(v.Floats, x)
}

// AppendDecimal adds a row to a Decimal vector.
func (v *Vector) AppendDecimal(x decimal.Int128) {
	v.Nulls, v.Decimals = append(v.Nulls, false), append(v.Decimals, x)
}

// AppendText adds a row to a Text vector.
func (v *Vector) AppendText(x string) { v.Nulls, v.Texts = append(v.Nulls, false), append(v.Texts, x) }

// AppendNull adds a NULL row.
func (v *Vector) AppendNull() { v.Append(Value{Null: true}) }

// Append adds a row.
func (v *Vector) Append(x Value) {
	n := v.Len()
	v.Resize(n + 1)
	v.Set(n, x)
}

// AppendRows adds the given rows of src, which has v's type. A row number below
// zero adds a NULL.
func (v *Vector) AppendRows(src *Vector, rows []int32) {
	v.Nulls = gather(v.Nulls, src.Nulls, rows, true)
	switch v.Type.Kind {
	case Double:
		v.Floats = gather(v.Floats, src.Floats, rows, 0)
	case Decimal:
		v.Decimals = gather(v.Decimals, src.Decimals, rows, decimal.Int128{})
	case Text:
		v.Texts = gather(v.Texts, src.Texts, rows, "")
	default:
		v.Ints = gather(v.Ints, src.Ints, rows, 0)
	}
}

func gather[T any](dst, src []T, rows []int32, absent T) []T {
	n := len(dst)
	dst = resize(dst, n+len(rows))
	out := dst[n:]
	for i, row := range rows {
		if row < 0 {
			out[i] = absent
		} else {
			out[i] = src[row]
		}
	}
	return dst
}

// Get returns one row. It is for paths that are not hot.
func (v *Vector) Get(row int) Value {
	if v.Nulls[row] {
		return Value{Null: true}
	}
	switch v.Type.Kind {
	case Double:
		return Value{Float: v.Floats[row]}
	case Decimal:
		return Value{Decimal: v.Decimals[row]}
	case Text:
		return Value{Text: v.Texts[row]}
	default:
		return Value{Int: v.Ints[row]}
	}
}

// Set replaces one row.
func (v *Vector) Set(row int, x Value) {
	v.Nulls[row] = x.Null
	switch v.Type.Kind {
	case Double:
		v.Floats[row] = x.Float
	case Decimal:
		v.Decimals[row] = x.Decimal
	case Text:
		v.Texts[row] = x.Text
	default:
		v.Ints[row] = x.Int
	}
}

// Compare orders row i of a and row j of b, which have one type. NULL comes
// last, and NaN just before it.
func Compare(a *Vector, i int, b *Vector, j int) int {
	switch x, y := a.Nulls[i], b.Nulls[j]; {
	case x && y:
		return 0
	case x:
		return 1
	case y:
		return -1
	}
	switch a.Type.Kind {
	case Double:
		return cmp.Compare(floatRank(a.Floats[i]), floatRank(b.Floats[j]))
	case Decimal:
		return a.Decimals[i].Cmp(b.Decimals[j])
	case Text:
		return cmp.Compare(a.Texts[i], b.Texts[j])
	default:
		return cmp.Compare(a.Ints[i], b.Ints[j])
	}
}
