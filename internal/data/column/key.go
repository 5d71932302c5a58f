package column

import (
	"encoding/binary"
	"errors"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/tideline-data/tideline/internal/data/decimal"
)

const (
	keyValue = 1
	keyNull  = 2
	signBit  = 1 << 63
)

var errBadKey = errors.New("damaged key")

// AppendKey adds one row of cols to dst as a key. Keys sort as bytes the way
// their rows do under Compare, and are equal only if the rows are. The encoding
// decides which partition an event is in, so it can never change.
func AppendKey(dst []byte, cols []*Vector, row int32) []byte {
	for _, v := range cols {
		if v.Nulls[row] {
			dst = append(dst, keyNull)
			continue
		}
		dst = append(dst, keyValue)
		switch v.Type.Kind {
		case Double:
			dst = binary.BigEndian.AppendUint64(dst, floatRank(v.Floats[row]))
		case Decimal:
			dst = binary.BigEndian.AppendUint64(dst, uint64(v.Decimals[row].Hi)^signBit)
			dst = binary.BigEndian.AppendUint64(dst, v.Decimals[row].Lo)
		case Text:
			text := v.Texts[row]
			if strings.IndexByte(text, 0) >= 0 { // which takes half the time of a ReplaceAll that finds nothing
				text = strings.ReplaceAll(text, "\x00", "\x00\xff")
			}
			dst = append(append(dst, text...), 0, 1)
		default:
			dst = binary.BigEndian.AppendUint64(dst, uint64(v.Ints[row])^signBit)
		}
	}
	return dst
}

// floatRank maps doubles to integers in SQL's order: both zeros are one value,
// and so are all NaNs, which come after infinity.
func floatRank(f float64) uint64 {
	switch {
	case f == 0:
		return signBit
	case math.IsNaN(f):
		return math.MaxUint64
	case f < 0:
		return ^math.Float64bits(f)
	}
	return math.Float64bits(f) | signBit
}

// ReadKey appends the row at the start of key to cols, and returns the rest.
func ReadKey(key string, cols []*Vector) (string, error) {
	for _, v := range cols {
		if key == "" {
			return "", errBadKey
		}
		size := 0
		if key[0] == keyNull {
			v.AppendNull()
		} else if size = readKeyValue(key[1:], v); size == 0 {
			return "", errBadKey
		}
		key = key[1+size:]
	}
	return key, nil
}

// readKeyValue appends one value to v and returns its size, or 0 for damage.
func readKeyValue(key string, v *Vector) (size int) {
	word := func(at int) uint64 { return binary.BigEndian.Uint64([]byte(key[at : at+8])) }
	switch kind := v.Type.Kind; {
	case kind == Text:
		return readKeyText(key, v)
	case len(key) < 8 || kind == Decimal && len(key) < 16:
		return 0
	case kind == Decimal:
		v.AppendDecimal(decimal.Int128{Hi: int64(word(0) ^ signBit), Lo: word(8)})
		return 16
	case kind == Double && word(0)&signBit == 0:
		v.AppendFloat(math.Float64frombits(^word(0)))
	case kind == Double:
		v.AppendFloat(math.Float64frombits(word(0) ^ signBit))
	default:
		v.AppendInt(int64(word(0) ^ signBit))
	}
	return 8
}

func readKeyText(key string, v *Vector) (size int) {
	if end := strings.IndexByte(key, 0); end >= 0 && end+1 < len(key) && key[end+1] == 1 {
		v.AppendText(key[:end])
		return end + 2
	}
	text, _, found := strings.Cut(key, "\x00\x01")
	if !found {
		return 0
	}
	v.AppendText(strings.ReplaceAll(text, "\x00\xff", "\x00"))
	return len(text) + 2
}

// AllNull reports whether there are columns, and a row is NULL in each of them.
// An event of which that holds for its id has none, and repeats no other event.
func AllNull(cols []*Vector, row int32) bool {
	for _, v := range cols {
		if !v.Nulls[row] {
			return false
		}
	}
	return len(cols) > 0
}

// Partition returns which of n partitions owns a key made by AppendKey.
func Partition(key []byte, n int) int { return int(xxh3.Hash(key) % uint64(n)) }

// Scatter divides b's selection among len(parts) partitions by the key columns,
// reusing the memory in parts.
func Scatter(b *Batch, keys []int, parts [][]int32) {
	for i := range parts {
		parts[i] = slices.Grow(parts[i][:0], b.Len()/len(parts)*9/8)
	}
	var buffer KeyBuffer
	for row, key := range buffer.Keys(b.Pick(keys).Cols, b.Sel) {
		p := Partition(key, len(parts))
		parts[p] = append(parts[p], row)
	}
}

// KeyBuffer is memory for the keys of many rows in turn.
type KeyBuffer struct{ encoded []byte }

// Keys yields each row with its key, which is on loan. It writes keys well ahead, because
// hashing bytes that have only just been stored, in pieces of other sizes, stalls the CPU.
func (k *KeyBuffer) Keys(cols []*Vector, rows []int32) iter.Seq2[int32, []byte] {
	return func(yield func(int32, []byte) bool) {
		const aheadRows, aheadBytes = 64, 2 << 10
		var ends [aheadRows + 1]int
		for len(rows) > 0 {
			n, encoded := 0, slices.Grow(k.encoded[:0], aheadBytes)
			for ; n < min(len(rows), aheadRows) && len(encoded) < aheadBytes; n++ {
				encoded = AppendKey(encoded, cols, rows[n])
				ends[n+1] = len(encoded)
			}
			k.encoded = encoded
			for i, row := range rows[:n] {
				if !yield(row, encoded[ends[i]:ends[i+1]]) {
					return
				}
			}
			rows = rows[n:]
		}
	}
}
