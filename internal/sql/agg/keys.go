package agg

import (
	"hash/maphash"
	"math"

	"github.com/tideline-data/tideline/internal/data/column"
)

// keyTable numbers the distinct keys. NULL is a value like any other.
type keyTable struct {
	index
	cols  []*column.Vector // a row per group
	n     int
	arena arena
	text  int // bytes in arena
}

// assign sets s.groups for each of rows.
func (t *keyTable) assign(keys []*column.Vector, rows []int32, s *scratch) {
	if len(keys) == 0 {
		clear(s.groups)
		t.n = max(t.n, min(len(rows), 1))
		return
	}
	for len(rows) > 0 {
		some := rows[:min(len(rows), probeRows)]
		s.hashes = sized(s.hashes, len(some))
		for i := range s.hashes {
			s.hashes[i] = wordSeed
		}
		for _, v := range keys {
			hashColumn(s.hashes, v, some)
		}
		t.probe(keys, some, s.hashes, s.groups)
		rows = rows[len(some):]
	}
}

func hashColumn(hashes []uint64, v *column.Vector, rows []int32) {
	const nullWord = 0x6e756c6c6e756c6c
	kind := v.Type.Kind
	for i, row := range rows {
		var word uint64
		switch {
		case v.Nulls[row]:
			word = nullWord
		case kind == column.Text:
			word = maphash.String(textSeed, v.Texts[row])
		case kind == column.Double:
			word = math.Float64bits(Canonical(v.Floats[row]))
		case kind == column.Decimal:
			word = mix(wordSeed, uint64(v.Decimals[row].Hi)) + v.Decimals[row].Lo
		default:
			word = uint64(v.Ints[row])
		}
		hashes[i] = mix(hashes[i], word)
	}
}

func (t *keyTable) probe(keys []*column.Vector, rows []int32, hashes []uint64, groups []int32) {
	t.reserve(len(rows))
	t.prefetch(hashes)
	t.guess(keys, rows, hashes, groups)
	slots, mask := t.slots, uint64(len(t.slots)-1)
	for i, row := range rows {
		if groups[row] >= 0 {
			continue
		}
		hash := hashes[i]
		at := hash >> t.shift
		for slots[at] != 0 && ((slots[at]^hash)&tagMask != 0 || !t.equal(entryOf(slots[at]), keys, row)) {
			at = (at + 1) & mask
		}
		if slots[at] == 0 {
			slots[at] = slotFor(hash, t.n)
			t.insert(keys, row)
		}
		groups[row] = entryOf(slots[at])
	}
}

// guess finds nearly all keys that are already there, and gives the other rows the group -1. It takes
// the first entry with a row's hash, and then compares a column at a time, so that cache misses overlap.
func (t *keyTable) guess(keys []*column.Vector, rows []int32, hashes []uint64, groups []int32) {
	slots, mask := t.slots, uint64(len(t.slots)-1)
	for i, row := range rows {
		at := hashes[i] >> t.shift
		for slots[at] != 0 && (slots[at]^hashes[i])&tagMask != 0 {
			at = (at + 1) & mask
		}
		groups[row] = entryOf(slots[at])
	}
	for i, v := range keys {
		switch have := t.cols[i]; v.Type.Kind {
		case column.Text:
			refute(have.Texts, v.Texts, have.Nulls, v.Nulls, rows, groups)
		case column.Double: // equal numbers are one key, and NaN is left to the slow way
			refute(have.Floats, v.Floats, have.Nulls, v.Nulls, rows, groups)
		case column.Decimal:
			refute(have.Decimals, v.Decimals, have.Nulls, v.Nulls, rows, groups)
		default:
			refute(have.Ints, v.Ints, have.Nulls, v.Nulls, rows, groups)
		}
	}
}

func refute[T comparable](have, values []T, haveNulls, nulls []bool, rows, groups []int32) {
	for _, row := range rows {
		if group := groups[row]; group >= 0 && (haveNulls[group] != nulls[row] || !nulls[row] && have[group] != values[row]) {
			groups[row] = -1
		}
	}
}

// reserve makes room for n more keys.
func (t *keyTable) reserve(n int) {
	t.index.reserve(t.n + n)
	for _, v := range t.cols {
		switch v.Nulls = reserved(v.Nulls, n); v.Type.Kind {
		case column.Text:
			v.Texts = reserved(v.Texts, n)
		case column.Double:
			v.Floats = reserved(v.Floats, n)
		case column.Decimal:
			v.Decimals = reserved(v.Decimals, n)
		default:
			v.Ints = reserved(v.Ints, n)
		}
	}
}

func (t *keyTable) equal(group int32, keys []*column.Vector, row int32) bool {
	for i, v := range keys {
		have := t.cols[i]
		var same bool
		switch kind := v.Type.Kind; {
		case v.Nulls[row] || have.Nulls[group]:
			same = v.Nulls[row] == have.Nulls[group]
		case kind == column.Text:
			same = v.Texts[row] == have.Texts[group]
		case kind == column.Double:
			same = math.Float64bits(Canonical(v.Floats[row])) == math.Float64bits(have.Floats[group])
		case kind == column.Decimal:
			same = v.Decimals[row] == have.Decimals[group]
		default:
			same = v.Ints[row] == have.Ints[group]
		}
		if !same {
			return false
		}
	}
	return true
}

func (t *keyTable) insert(keys []*column.Vector, row int32) {
	t.n++
	for i, v := range keys {
		switch have, kind := t.cols[i], v.Type.Kind; {
		case v.Nulls[row]:
			have.AppendNull()
		case kind == column.Text:
			have.AppendText(t.arena.keep(v.Texts[row]))
			t.text += len(v.Texts[row])
		case kind == column.Double:
			have.AppendFloat(Canonical(v.Floats[row]))
		case kind == column.Decimal:
			have.AppendDecimal(v.Decimals[row])
		default:
			have.AppendInt(v.Ints[row])
		}
	}
}

func (t *keyTable) textBytes(group int32) (size int) {
	for _, v := range t.cols {
		if v.Type.Kind == column.Text {
			size += len(v.Texts[group])
		}
	}
	return size
}

func (t *keyTable) bytes() int {
	size := t.text + t.n*slotBytes
	for _, v := range t.cols {
		size += len(v.Nulls) + 8*(len(v.Ints)+len(v.Floats)) + 16*(len(v.Decimals)+len(v.Texts))
	}
	return size
}

func (t *keyTable) reset() {
	t.index.reset(t.n)
	for _, v := range t.cols {
		clear(v.Texts)
		v.Resize(0)
	}
	t.n, t.text = 0, 0
}
