package operator

import (
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"
)

// idSet is an open-addressing table, at most three quarters full. A zero marks a free slot.
type idSet struct {
	slots   []xxh3.Uint128
	count   int
	hasZero bool
}

func (s *idSet) add(id xxh3.Uint128) (added bool) {
	if id == (xxh3.Uint128{}) {
		added, s.hasZero = !s.hasZero, true
		return added
	}
	if s.slots == nil {
		s.slots = make([]xxh3.Uint128, 8)
	}
	slot := s.find(id)
	if *slot == id {
		return false
	}
	*slot = id
	if s.count++; 4*s.count > 3*len(s.slots) {
		s.grow()
	}
	return true
}

func (s *idSet) has(id xxh3.Uint128) bool {
	if id == (xxh3.Uint128{}) {
		return s.hasZero
	}
	return s.slots != nil && *s.find(id) == id
}

// find returns the slot that holds id, or else the free one where it belongs. The
// high bits choose it, so growing reads and writes both tables in order.
func (s *idSet) find(id xxh3.Uint128) *xxh3.Uint128 {
	at, _ := bits.Mul64(id.Hi, uint64(len(s.slots)))
	for s.slots[at] != id && s.slots[at] != (xxh3.Uint128{}) {
		at = (at + 1) & uint64(len(s.slots)-1)
	}
	return &s.slots[at]
}

func (s *idSet) grow() {
	old := s.slots
	s.slots = make([]xxh3.Uint128, 2*len(old))
	for _, id := range old {
		if id != (xxh3.Uint128{}) {
			*s.find(id) = id
		}
	}
}

// encode returns the ids end to end.
func (s *idSet) encode() []byte {
	ids := make([]byte, 0, s.count*idBytes)
	if s.hasZero {
		ids = appendID(ids, xxh3.Uint128{})
	}
	for _, id := range s.slots {
		if id != (xxh3.Uint128{}) {
			ids = appendID(ids, id)
		}
	}
	return ids
}

func appendID(dst []byte, id xxh3.Uint128) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, id.Hi), id.Lo)
}
