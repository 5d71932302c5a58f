package agg

import (
	"hash/maphash"
	"math"
	"math/bits"
	"math/rand/v2"
)

// The seeds differ in each process, so that input cannot be made to collide.
// No output depends on them.
var (
	textSeed = maphash.MakeSeed()
	wordSeed = rand.Uint64()
)

// mix folds a word into a hash.
func mix(hash, word uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	hi, lo := bits.Mul64(hash^word, odd)
	return (hi ^ lo) * odd
}

// Canonical gives both zeros one representation, and all NaNs another.
func Canonical(f float64) float64 {
	switch {
	case f == 0:
		return 0
	case math.IsNaN(f):
		return math.NaN()
	}
	return f
}

// index finds numbered entries by their hashes, with linear probing. A slot is
// 0, or the upper half of a hash over an entry's number plus one. The top bits
// of the hash are the position, so growing needs no entry and moves in order.
type index struct {
	slots []uint64
	shift uint8
	sink  uint64 // keeps the loads of prefetch from being optimised away
}

const (
	tagMask = ^uint64(math.MaxUint32)
	// slotBytes is what an entry takes of an index, on average.
	slotBytes = 20
	// probeRows is how many entries are looked up between two checks for room.
	probeRows = 256
)

func slotFor(hash uint64, entry int) uint64 { return hash&tagMask | uint64(entry+1) }
func entryOf(slot uint64) int32             { return int32(uint32(slot)) - 1 }

// reserve makes room for n entries in all.
func (x *index) reserve(n int) {
	if n*8 <= len(x.slots)*5 {
		return
	}
	old, power := x.slots, bits.Len(uint(n*8/5))
	x.slots, x.shift = make([]uint64, 1<<power), uint8(64-power)
	clear(x.slots) // a fresh page that is read before it is written faults twice
	filled := 0    // they are packed first, as a branch on each slot is mispredicted
	for _, slot := range old {
		if old[filled] = slot; slot != 0 {
			filled++
		}
	}
	slots, shift, mask := x.slots, x.shift, uint64(len(x.slots)-1)
	for _, slot := range old[:filled] {
		at := slot >> shift
		for slots[at] != 0 {
			at = (at + 1) & mask
		}
		slots[at] = slot
	}
}

// prefetch reads the slots that are about to be probed. These loads do not
// depend on each other, so their cache misses overlap.
func (x *index) prefetch(hashes []uint64) {
	if len(x.slots) < 1<<15 {
		return
	}
	var sum uint64
	for _, hash := range hashes {
		sum += x.slots[hash>>x.shift]
	}
	x.sink = sum
}

// reset empties an index of n entries. One that a past burst made far too large
// is let go, as clearing it would cost more than filling it.
func (x *index) reset(n int) {
	if len(x.slots) > 32*(n+probeRows) {
		x.slots = nil
	}
	clear(x.slots)
}
