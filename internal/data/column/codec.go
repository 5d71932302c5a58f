package column

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"unsafe"

	"github.com/tideline-data/tideline/internal/data/decimal"
)

// codecVersion is the first byte of an encoded batch. Version 1 goes on with
// the row and column counts as uvarints, the retraction flags, and for each
// column its kind, precision and scale (a byte each), its size (4 bytes, little
// endian), its NULL flags and its values that are not NULL. Flags are a zero
// byte if none is set, or else a one and a bitmap. A list or a struct has the kind
// namedType, and its type's name, after a uvarint length, before its NULL flags.
const (
	codecVersion = 1
	namedType    = 0xff
)

// ErrDamaged is returned for bytes that Encode did not write.
var ErrDamaged = errors.New("damaged column batch")

// Encode appends the rows of b that count to dst.
func Encode(dst []byte, b *Batch) []byte {
	dst = append(dst, codecVersion)
	dst = binary.AppendUvarint(dst, uint64(len(b.Sel)))
	dst = binary.AppendUvarint(dst, uint64(len(b.Cols)))
	dst = appendFlags(dst, b.Retract, b.Sel)
	for _, v := range b.Cols {
		dst = append(dst, byte(v.Type.Kind), byte(v.Type.Precision), byte(v.Type.Scale), 0, 0, 0, 0)
		start := len(dst)
		if v.Type.Nested() {
			name := v.Type.String()
			dst[start-7] = namedType
			dst = append(binary.AppendUvarint(dst, uint64(len(name))), name...)
		}
		dst = appendColumn(dst, v, b.Sel)
		binary.LittleEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	}
	return dst
}

func appendFlags(dst []byte, flags []bool, sel []int32) []byte {
	if !anySet(flags) {
		return append(dst, 0)
	}
	dst = append(dst, 1)
	start := len(dst)
	dst = append(dst, make([]byte, (len(sel)+7)/8)...)
	for i, row := range sel {
		if flags[row] {
			dst[start+i/8] |= 1 << (i % 8)
		}
	}
	return dst
}

// Decode reads one batch from the start of data and returns the rest. Text
// refers to data, which must not change afterwards.
func Decode(data []byte) (*Batch, []byte, error) { return DecodeSome(data, nil) }

// DecodeSome is Decode for the columns that want accepts; the others are nil.
func DecodeSome(data []byte, want func(column int) bool) (*Batch, []byte, error) {
	if len(data) > 0 && data[0] != codecVersion {
		return nil, nil, fmt.Errorf("column batch has format version %d; this release reads version %d", data[0], codecVersion)
	}
	r := Reader{Data: data}
	r.Take(1)
	rows, cols := r.Uvarint(), r.Uvarint()
	// A row costs at least a bit in each column, which bounds what damage can allocate.
	if r.Failed || cols > uint64(len(data)) || rows > math.MaxInt32 || rows*cols > 8*uint64(len(data)) || cols == 0 && rows > 1<<26 {
		return nil, nil, ErrDamaged
	}
	b := &Batch{Cols: make([]*Vector, cols)}
	b.SelectAll(int(rows))
	if bitmap := r.bitmap(b.N); bitmap != nil {
		b.Retract = make([]bool, b.N)
		unpack(bitmap, b.Retract)
	}
	for i := range b.Cols {
		head := r.Take(7)
		if r.Failed || Kind(head[0]) > Datetime && head[0] != namedType || head[1] > decimal.MaxPrecision || head[2] > head[1] {
			return nil, nil, ErrDamaged
		}
		body := Reader{Data: r.Take(uint64(binary.LittleEndian.Uint32(head[3:])))}
		if want == nil || want(i) {
			b.Cols[i] = NewVector(body.columnType(head), b.N)
			body.values(b.Cols[i])
			r.Failed = r.Failed || body.Failed || len(body.Data) > 0
		}
	}
	if r.Failed {
		return nil, nil, ErrDamaged
	}
	return b, r.Data, nil
}

func (r *Reader) columnType(head []byte) Type {
	if head[0] != namedType {
		return Type{Kind: Kind(head[0]), Precision: int(head[1]), Scale: int(head[2])}
	}
	t, err := ParseType(string(r.Take(r.Uvarint())))
	r.Failed = r.Failed || err != nil
	return t
}

func (r *Reader) bitmap(rows int) []byte {
	if r.Uvarint() == 0 {
		return nil
	}
	return r.Take(uint64(rows+7) / 8)
}

func unpack(bitmap []byte, flags []bool) {
	for i := range flags {
		flags[i] = bitmap[i/8]>>(i%8)&1 != 0
	}
}

// String views data as a string without copying. data must never change again.
func String(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }
