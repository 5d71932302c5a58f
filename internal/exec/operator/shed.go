package operator

import (
	"math/bits"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/tideline-data/tideline/internal/exec/state"
)

// Shed removes the rows of the keys that have left the sample, which no retraction reaches any more. No rows may wait for Sample.
func (m *MatchRate) Shed() error {
	left := func(key string) bool { return levelOf(key) < m.lowest() }
	switch sample := m.Sample.(type) {
	case *asOf:
		for _, rows := range sample.rows {
			if _, err := removeKeys(rows, left); err != nil {
				return err
			}
		}
	case boundedSample:
		return sample.shed(left)
	}
	return nil
}

// levelOf does not use the hash that chose the task.
func levelOf(key string) int { return bits.LeadingZeros64(xxh3.HashStringSeed(key, 1)) }

func (j *join) shed(chosen func(key string) bool) error {
	for _, s := range j.sides {
		removed, err := removeKeys(s.rows, chosen)
		for i := 0; err == nil && i < len(removed); i++ {
			key := matchKey(j.identify(removed[i].key, removed[i].Entry))
			var pairs state.Entry
			if pairs, err = firstEntry(s.matches, key, 0, 0); err == nil {
				err = s.matches.Add(key, negated(pairs))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func removeKeys(t *state.Table, chosen func(key string) bool) (removed []partner, err error) {
	err = t.Each(func(key string, e state.Entry) {
		if chosen(key) {
			e.Value = strings.Clone(e.Value)
			removed = append(removed, partner{strings.Clone(key), e})
		}
	})
	for i := 0; err == nil && i < len(removed); i++ {
		err = t.Add(removed[i].key, negated(removed[i].Entry))
	}
	return removed, err
}
