package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/format/parquetcolumn"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/store"
)

const readBufferBytes = 512 << 10

// View is a snapshot as some version of its dimension sees it. Columns are
// matched by name: one that the snapshot lacks is NULL, and one that has another
// type now is cast.
type View struct {
	*Manifest
	Wanted *plan.Dimension
	Lake   store.Lake
	Zone   *calendar.Zone
}

// Scan passes all rows to emit, on loan.
func (v View) Scan(ctx context.Context, emit func(*column.Batch) error) error {
	file, err := v.Lake.Open(ctx, v.File)
	if err != nil {
		return v.failure(err)
	}
	defer file.Close() //nolint:errcheck // only read
	table, err := parquet.OpenFile(file, file.Size(), parquet.ReadBufferSize(readBufferBytes),
		parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return v.failure(err)
	}
	if table.NumRows() != v.Rows {
		return v.failure(fmt.Errorf("it has %d rows, not %d", table.NumRows(), v.Rows))
	}
	s, err := v.newScanner(table.Schema())
	if err != nil {
		return err
	}
	for _, group := range table.RowGroups() {
		if err := s.scanGroup(ctx, group, emit); err != nil {
			return err
		}
	}
	return nil
}

func (v View) failure(err error) error {
	if diag.KindOf(err) != diag.Internal || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	state := "damaged"
	if errors.Is(err, fs.ErrNotExist) {
		state = "missing"
	}
	return diag.New(diag.Corrupt, "snapshot %s of %s is %s: %s in the lake: %w", v.Name(), v.Dimension, state, v.File, err).
		WithHint("restore the file from a backup")
}

type scanner struct {
	View
	inputs []input
}

// input is where one wanted column comes from.
type input struct {
	leaf   int // in the file, or -1
	stored column.Type
	cast   *cast // or nil
}

func (v View) newScanner(schema *parquet.Schema) (*scanner, error) {
	s := &scanner{View: v}
	for _, wanted := range v.Wanted.Fields() {
		in := input{leaf: -1, stored: wanted.Type}
		if at := column.Find(v.Columns, wanted.Name); at >= 0 {
			stored := v.Columns[at]
			leaf, ok := schema.Lookup(stored.Name)
			if !ok || !parquetcolumn.Holds(leaf.Node, stored.Type) {
				return nil, v.failure(fmt.Errorf("it has no column %s of type %s", stored.Name, stored.Type))
			}
			in = input{leaf: leaf.ColumnIndex, stored: stored.Type}
			var err error
			if in.cast, err = newCast(stored.Type, wanted.Type, v.Zone); err != nil {
				return nil, v.retyped(wanted, err)
			}
		}
		s.inputs = append(s.inputs, in)
	}
	return s, nil
}

func (v View) retyped(wanted column.Field, err error) error {
	stored := v.Columns[column.Find(v.Columns, wanted.Name)].Type
	return diag.New(diag.Conflict, "snapshot %s of %s holds %s as %s, which cannot be read as %s: %w", v.Name(), v.Dimension, wanted.Name, stored, wanted.Type, err).
		WithHint("declare it as %s again, or give the new column another name", stored)
}

func (s *scanner) scanGroup(ctx context.Context, group parquet.RowGroup, emit func(*column.Batch) error) (err error) {
	all := &column.Batch{Cols: make([]*column.Vector, len(s.inputs)), N: int(group.NumRows())}
	for i, in := range s.inputs {
		if in.leaf < 0 {
			all.Cols[i] = column.NewVector(in.stored, all.N)
			for row := range all.N {
				all.Cols[i].Nulls[row] = true
			}
		} else if all.Cols[i], err = parquetcolumn.Read(group.ColumnChunks()[in.leaf].Pages(), in.stored, all.N); err != nil {
			return s.failure(err)
		}
	}
	for start := 0; start < all.N; start += column.BatchRows {
		if err := ctx.Err(); err != nil {
			return err
		}
		b := parquetcolumn.Window(all, start, min(start+column.BatchRows, all.N))
		for i, in := range s.inputs {
			if b.Cols[i], err = in.cast.apply(b.Cols[i]); err != nil {
				return s.retyped(s.Wanted.Columns[i].Field, err)
			}
		}
		if err := emit(b); err != nil {
			return err
		}
	}
	return nil
}

// CheckKey refuses a snapshot whose rows were not proven unique under the wanted key.
func (v View) CheckKey() error {
	fields := v.Wanted.Fields()
	for _, name := range v.Key {
		at := column.Find(fields, name)
		if at < 0 || !slices.Contains(v.Wanted.Index(v.Wanted.Key...), at) || v.Columns[column.Find(v.Columns, name)].Type != fields[at].Type {
			return diag.New(diag.Conflict, "snapshot %s of %s was loaded under another key: its key column %s has changed", v.Name(), v.Dimension, name).
				WithHint("put the key back as it was, or declare a dimension with a new name")
		}
	}
	return nil
}
