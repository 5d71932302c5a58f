package lakefile

import (
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/format/parquetcolumn"
)

const (
	// Up to tinyFile bytes, a file is read whole with its footer.
	tinyFile = 64 << 10
	// Up to smallFile, one read of all costs less than a read for each of more than fewColumns.
	smallFile, fewColumns = 1 << 20, 3
)

// Reader reads one file. It is for one goroutine.
type Reader struct {
	footer
	from io.ReaderAt
	size int64
}

// Open reads a file's footer.
func Open(from io.ReaderAt, size int64) (r *Reader, err error) {
	if r = (&Reader{from: from, size: size}); size <= tinyFile {
		err = r.readWhole()
	}
	if err == nil {
		r.footer, err = readFooter(r.from, size)
	}
	if err != nil {
		return nil, damaged(err)
	}
	return r, nil
}

func (r *Reader) readWhole() error {
	if _, held := r.from.(*tail); held {
		return nil
	}
	whole, err := readTail(r.from, r.size, r.size)
	if err == nil {
		r.from = whole
	}
	return err
}

// damaged blames the file for what is not the store's fault.
func damaged(err error) error {
	if diag.KindOf(err) != diag.Internal {
		return err
	}
	return diag.New(diag.Corrupt, "cannot read the file: %w", err)
}

// Read passes to emit, in order, the rows with log offsets from from up to, but
// without, to. Columns that want refuses are nil. The caller owns the batches.
func (r *Reader) Read(from, to int64, want func(int) bool, emit func(*column.Batch) error) error {
	at, wanted := r.Layout.At(Offset), 0
	for i := range r.Layout.At(len(extras)) {
		if want(i) {
			wanted++
		}
	}
	if r.size <= smallFile && wanted > fewColumns {
		if err := r.readWhole(); err != nil {
			return damaged(err)
		}
	}
	for _, group := range r.file.RowGroups() {
		least, greatest, known := group.ColumnChunks()[at].(*parquet.FileColumnChunk).Bounds()
		if known && (greatest.Int64() < from || least.Int64() >= to) {
			continue
		}
		whole := known && least.Int64() >= from && greatest.Int64() < to
		b, err := r.readGroup(group, func(i int) bool { return want(i) || i == at && !whole })
		if err != nil {
			return damaged(err)
		}
		start, end := 0, b.N
		if !whole {
			start, _ = slices.BinarySearch(b.Cols[at].Ints, from)
			end, _ = slices.BinarySearch(b.Cols[at].Ints, to)
		}
		for ; start < end; start += column.BatchRows {
			if err := emit(parquetcolumn.Window(b, start, min(start+column.BatchRows, end))); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Reader) readGroup(group parquet.RowGroup, want func(int) bool) (*column.Batch, error) {
	types := r.Layout.AllTypes()
	b := &column.Batch{Cols: make([]*column.Vector, len(types)), N: int(group.NumRows())}
	for i, t := range types {
		if want(i) {
			var err error
			if b.Cols[i], err = parquetcolumn.Read(group.ColumnChunks()[i].(*parquet.FileColumnChunk).PagesFrom(r.from), t, b.N); err != nil {
				return nil, err
			}
		}
	}
	return b, nil
}
