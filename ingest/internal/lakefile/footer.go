package lakefile

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"math"
	"runtime/debug"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/parquet-go/parquet-go"
	"github.com/zeebo/xxh3"

	"github.com/tideline-data/tideline/internal/base/diag"
)

// footer is what a file says about itself. Readers share it, so it never changes.
type footer struct {
	Layout *Layout
	file   *parquet.File // which cannot read pages by itself
	bytes  int64         // about what it takes in memory
}

// tail is the last bytes of a file.
type tail struct {
	data  []byte
	start int64
}

func (t *tail) ReadAt(into []byte, at int64) (int, error) {
	if at -= t.start; at < 0 || at+int64(len(into)) > int64(len(t.data)) {
		return 0, io.ErrUnexpectedEOF
	}
	return copy(into, t.data[at:]), nil
}

func readTail(from io.ReaderAt, size, length int64) (*tail, error) {
	if length > size {
		return nil, errors.New("it is cut off, or is not Parquet")
	}
	t := &tail{data: make([]byte, length), start: size - length}
	if n, err := from.ReadAt(t.data, t.start); n < len(t.data) {
		return nil, err
	}
	return t, nil
}

// footerBytes returns the footer, with its length and Parquet's mark after it. One read finds most.
func footerBytes(from io.ReaderAt, size int64) (*tail, error) {
	const ending, usual = 8, 8 << 10
	t, err := readTail(from, size, max(min(size, usual), ending))
	if err != nil {
		return nil, err
	}
	length := ending + int64(binary.LittleEndian.Uint32(t.data[len(t.data)-ending:]))
	if length > int64(len(t.data)) {
		return readTail(from, size, length)
	}
	return &tail{data: t.data[int64(len(t.data))-length:], start: size - length}, nil
}

func readFooter(from io.ReaderAt, size int64) (footer, error) {
	const growth = 8 // from its bytes to what is parsed
	t, err := footerBytes(from, size)
	if err != nil {
		return footer{}, err
	}
	id := xxh3.Hash128Seed(t.data, uint64(size))
	f, known := footers.get(id)
	if known {
		return f, nil
	}
	if f, err = parseFooter(t, size); err == nil {
		f.bytes, t.data = growth*int64(len(t.data)), nil
		footers.add(id, f)
	}
	return f, err
}

func parseFooter(t *tail, size int64) (f footer, err error) {
	f.file, err = parquet.OpenFile(t, size, parquet.SkipMagicBytes(true), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(256<<10))
	if err != nil {
		return f, err
	}
	f.Layout = &Layout{}
	text, _ := f.file.Lookup(metadataKey)
	if err := json.Unmarshal([]byte(text), f.Layout); err != nil {
		return f, err
	}
	if f.Layout.Version < oldestVersion || f.Layout.Version > version {
		return f, diag.New(diag.Corrupt, "the file has format version %d; this release reads versions %d to %d", f.Layout.Version, oldestVersion, version)
	}
	if len(f.Layout.Types) != len(f.Layout.Columns) || !parquet.EqualNodes(f.Layout.schema(), f.file.Schema()) {
		return f, errors.New("its columns differ from its description")
	}
	return f, nil
}

// footerCache keeps the footers that were last used, since parsing one takes longer than reading a column or two.
// They are known by their own bytes, so none can be out of date.
type footerCache struct {
	mu    sync.Mutex
	known *simplelru.LRU[xxh3.Uint128, footer]
	bytes int64
}

var footers = newFooterCache()

func newFooterCache() *footerCache {
	c := &footerCache{}
	c.known, _ = simplelru.NewLRU(math.MaxInt, func(_ xxh3.Uint128, f footer) { c.bytes -= f.bytes }) // fails only for a size below 1
	return c
}

func (c *footerCache) get(id xxh3.Uint128) (footer, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.known.Get(id)
}

func (c *footerCache) add(id xxh3.Uint128, f footer) {
	most := min(debug.SetMemoryLimit(-1)/64, 32<<20)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.known.Remove(id)
	c.known.Add(id, f)
	for c.bytes += f.bytes; c.bytes > most; {
		c.known.RemoveOldest()
	}
}
