package lakefile

import (
	"bytes"
	"math"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/column"
)

// counting notes what is read from a file.
type counting struct {
	*bytes.Reader
	reads, bytes int
}

func (c *counting) ReadAt(into []byte, at int64) (int, error) {
	c.reads, c.bytes = c.reads+1, c.bytes+len(into)
	return c.Reader.ReadAt(into, at)
}

func noise(names ...string) (columns []made) {
	for _, name := range names {
		columns = append(columns, made{name, column.BigintType, func(row int) column.Value { return column.Value{Int: scrambled(row)} }})
	}
	return columns
}

func TestASmallFileIsReadWholeOnlyForManyColumns(t *testing.T) {
	l, b := makeRows(noise("a", "b", "c", "d", "e", "f"), 10_000)
	data := written(t, l, b)
	read := func(columns int) *counting {
		file := &counting{Reader: bytes.NewReader(data)}
		r, err := Open(file, file.Size())
		require.NoError(t, err)
		require.NoError(t, r.Read(0, math.MaxInt64, func(i int) bool { return i < columns }, func(*column.Batch) error { return nil }))
		return file
	}
	assert.Less(t, read(1).bytes, len(data)/4)
	assert.Equal(t, 2, read(6).reads)
}

func TestFilesWithOneFooterKeepTheirOwnRows(t *testing.T) {
	var files [2][]byte
	var rows [2]*column.Batch
	for i, order := range [2][]int64{{1 << 40, 7, 9, -1 << 40}, {1 << 40, 9, 7, -1 << 40}} {
		var l *Layout
		l, rows[i] = makeRows([]made{{"a", column.BigintType, func(row int) column.Value { return column.Value{Int: order[row]} }}}, 4)
		files[i] = written(t, l, rows[i])
	}
	first, err := readFooter(bytes.NewReader(files[0]), int64(len(files[0])))
	require.NoError(t, err)
	second, err := readFooter(bytes.NewReader(files[1]), int64(len(files[1])))
	require.NoError(t, err)
	require.Same(t, first.file, second.file)
	requireHolds(t, files[0], rows[0])
	requireHolds(t, files[1], rows[1])
}

func TestFootersTakeAShareOfTheMemoryLimit(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(64 << 20))
	for rows := range 400 {
		l, b := makeRows(noise("a"), 1+rows)
		requireHolds(t, written(t, l, b), b)
	}
	assert.InDelta(t, 1<<20, footers.bytes, 1<<15)
	assert.Less(t, footers.known.Len(), 400)
}

func TestAFileThatIsCutOffIsCalledDamaged(t *testing.T) {
	l, b := makeRows(noise("a"), 100)
	data := written(t, l, b)
	for size := range len(data) {
		_, err := Open(bytes.NewReader(data[:size]), int64(size))
		require.Equal(t, diag.Corrupt, diag.KindOf(err), "at %d bytes: %v", size, err)
	}
}
