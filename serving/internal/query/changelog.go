package query

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/base/memory"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/operator"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/tableread"
)

// mostPasses bounds how often a change log is read for one query that memory is short for.
const mostPasses = 64

// identityBytes is about what remembering one id costs.
const identityBytes = 48

// changeScan gives a change log's current rows. A row may have a later version, or its
// delete, in any day, so all days are read whatever the range.
type changeScan struct {
	*sourceScan
	fields []column.Field
	files  []source.File
}

// readChanges takes the holdings, and by partition the files that have times in the range.
func (s *sourceScan) readChanges(ctx context.Context, held *source.Holdings, inRange map[int][]source.File) error {
	src, c := s.request.Source, changeScan{sourceScan: s}
	for _, place := range s.places {
		c.fields = append(c.fields, s.columns[place])
	}
	c.fields = append(c.fields, plan.ChangeFields()...)
	s.request.Columns = column.Names(c.fields)
	groups := map[int][]source.File{}
	for _, day := range slices.Sorted(maps.Keys(held.Days)) {
		for _, f := range held.Days[day] {
			if src.Raised || !slices.Equal(src.Key, src.ID) { // version 1 records were routed by the key
				groups[0] = append(groups[0], f)
			} else if inRange[f.Partition] != nil {
				groups[f.Partition] = append(groups[f.Partition], f)
			}
		}
	}
	for _, partition := range slices.Sorted(maps.Keys(groups)) {
		c.files = groups[partition]
		if err := c.pass(ctx, 1, 0); err != nil {
			return err
		}
	}
	return nil
}

// pass gives the rows whose ids' hashes leave a remainder, in halves if they do not fit in memory.
func (c changeScan) pass(ctx context.Context, modulus, remainder uint64) error {
	held := c.budget.Account("a change log's messages")
	defer held.Release()
	rows, err := c.current(ctx, held, modulus, remainder)
	if kind := diag.KindOf(err); (kind == diag.TooLarge || kind == diag.Overloaded) && modulus < mostPasses {
		held.Release()
		if err := c.pass(ctx, 2*modulus, remainder); err != nil {
			return err
		}
		return c.pass(ctx, 2*modulus, remainder+modulus)
	}
	if err != nil {
		return err
	}
	if err := held.Set(tableread.Size(rows)); err != nil {
		return err
	}
	for some := range slices.Chunk(rows.Sel, column.BatchRows) {
		if err := c.give(rows.Where(some).Clone()); err != nil {
			return err
		}
	}
	return nil
}

func (c changeScan) current(ctx context.Context, held *memory.Account, modulus, remainder uint64) (*column.Batch, error) {
	messages, bytes := column.NewBatch(column.Types(c.fields)), 0
	ids, byID := map[xxh3.Uint128]int{}, [][]int32{}
	var chosen []int32
	var key []byte
	ahead := startReadAhead(ctx, c.helpers, c.files, c.scanFile)
	defer ahead.close()
	err := ahead.next(ctx, len(c.files), func(b *column.Batch) error {
		chosen = chosen[:0]
		cols := b.Pick(c.identity).Cols
		for _, row := range b.Sel {
			key = column.AppendKey(key[:0], cols, row)
			id := xxh3.Hash128(key)
			if id.Lo%modulus != remainder {
				continue
			}
			if _, known := ids[id]; !known {
				ids[id], byID = len(byID), append(byID, nil)
			}
			byID[ids[id]], chosen = append(byID[ids[id]], int32(messages.N+len(chosen))), append(chosen, row)
		}
		messages.AppendRows(b, chosen)
		for _, v := range messages.Cols { // or each text would keep its whole page in memory
			for row := messages.N - len(chosen); row < len(v.Texts); row++ {
				v.Texts[row] = strings.Clone(v.Texts[row])
			}
		}
		bytes += tableread.Size(b.Where(chosen))
		return held.Set(bytes + 2*len(ids)*identityBytes)
	})
	if err != nil {
		return nil, err
	}
	versions := operator.NewVersions(c.fields, messages)
	for _, rows := range byID {
		if _, err := versions.AddCurrent(rows); err != nil {
			return nil, err
		}
	}
	return versions.Rows(len(c.places)), nil
}
