// Package parquetcolumn writes vectors as Parquet, and reads the Parquet that Tideline wrote, a page at a
// time. The caller has checked the file's schema: its columns are flat, of the types that
// it asks for, and only text has a dictionary. Other people's files can hold anything, and
// go through package parquetrows to be typed and rejected as records are.
package parquetcolumn

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"

	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/data/decimal"
)

// Read returns the rows of a column chunk that was written from a column of type t, and closes its pages.
func Read(pages parquet.Pages, t column.Type, rows int) (*column.Vector, error) {
	v := column.NewVector(t, rows)
	if err := readPages(pages, v); err != nil || !t.Nested() {
		return v, err
	}
	return v, fromJSON(v)
}

func readPages(pages parquet.Pages, v *column.Vector) error {
	defer pages.Close() //nolint:errcheck // only read
	for row := 0; row < v.Len(); {
		page, err := pages.ReadPage()
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		}
		end := row + int(page.NumRows())
		if end > v.Len() {
			return errors.New("a column is longer than its row group")
		}
		part := slice(v, row, end)
		if page.NumNulls() > 0 {
			for i, level := range page.DefinitionLevels() {
				part.Nulls[i] = level == 0
			}
		}
		if dictionary := page.Dictionary(); dictionary != nil {
			err = lookUp(part, dictionary.Page().Data(), page.Data())
		} else if page.NumNulls() < page.NumValues() {
			fill(part, page.Data())
		}
		if err != nil {
			return err
		}
		parquet.Release(page)
		row = end
	}
	return nil
}

// lookUp is fill for text that is given by its places in a dictionary.
func lookUp(v *column.Vector, dictionary, data encoding.Values) error {
	raw, offsets := dictionary.ByteArray()
	text, codes := string(raw), data.Int32()
	if slices.ContainsFunc(codes, func(code int32) bool { return code < 0 || int(code) >= len(offsets)-1 }) {
		return errors.New("a value is not in its dictionary")
	}
	spread(v.Texts, v.Nulls, func(i int) string { return text[offsets[codes[i]]:offsets[codes[i]+1]] })
	return nil
}

// fill spreads a page's values over the rows of v that are not NULL.
func fill(v *column.Vector, data encoding.Values) {
	switch kind := v.Type.Kind; {
	case kind == column.Bool:
		bits := data.Boolean()
		spread(v.Ints, v.Nulls, func(i int) int64 { return int64(bits[i/8] >> (i % 8) & 1) })
	case kind == column.Double:
		place(v.Floats, v.Nulls, data.Double())
	case kind == column.Date:
		values := data.Int32()
		spread(v.Ints, v.Nulls, func(i int) int64 { return int64(values[i]) })
	case kind == column.Text:
		raw, offsets := data.ByteArray()
		text := string(raw) // the page's memory is used again
		spread(v.Texts, v.Nulls, func(i int) string { return text[offsets[i]:offsets[i+1]] })
	case kind == column.Decimal && data.Kind() == encoding.Int32:
		values := data.Int32()
		spread(v.Decimals, v.Nulls, func(i int) decimal.Int128 { return decimal.FromInt64(int64(values[i])) })
	case kind == column.Decimal && data.Kind() == encoding.Int64:
		values := data.Int64()
		spread(v.Decimals, v.Nulls, func(i int) decimal.Int128 { return decimal.FromInt64(values[i]) })
	case kind == column.Decimal:
		raw, _ := data.FixedLenByteArray()
		spread(v.Decimals, v.Nulls, func(i int) decimal.Int128 {
			return decimal.Int128{Hi: int64(binary.BigEndian.Uint64(raw[16*i:])), Lo: binary.BigEndian.Uint64(raw[16*i+8:])}
		})
	default:
		place(v.Ints, v.Nulls, data.Int64())
	}
}

// place is spread for values that need no converting.
func place[T int64 | float64](rows []T, nulls []bool, values []T) {
	if len(values) == len(rows) {
		copy(rows, values)
		return
	}
	spread(rows, nulls, func(i int) T { return values[i] })
}

func spread[T any](rows []T, nulls []bool, value func(int) T) {
	next := 0
	for row, null := range nulls {
		if !null {
			rows[row] = value(next)
			next++
		}
	}
}

// Window returns a view of the rows of b from from up to, but without, to. A nil column stays nil.
func Window(b *column.Batch, from, to int) *column.Batch {
	out := &column.Batch{Cols: make([]*column.Vector, len(b.Cols))}
	for i, v := range b.Cols {
		if v != nil {
			out.Cols[i] = slice(v, from, to)
		}
	}
	out.SelectAll(to - from)
	return out
}

func slice(v *column.Vector, from, to int) *column.Vector {
	part := &column.Vector{Type: v.Type, Nulls: v.Nulls[from:to:to]}
	switch v.Type.Kind {
	case column.Double:
		part.Floats = v.Floats[from:to:to]
	case column.Decimal:
		part.Decimals = v.Decimals[from:to:to]
	case column.Text:
		part.Texts = v.Texts[from:to:to]
	default:
		part.Ints = v.Ints[from:to:to]
	}
	return part
}
