package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// Split says among how many partitions a source's events from a time on are divided. A source has
// one from the start, and another for each time that its partitions are raised.
//
// Both layers find the copies of an event within one partition, so a copy must go where the first
// went. Copies have one event time, and so the number of partitions goes by that: a raise holds from
// a time that no stored event has yet. Moving the stored events lost to this, as a rewrite of the
// whole lake during which nothing could be taken in.
type Split struct {
	Version    int   `json:"version"`
	From       int64 `json:"from"`
	Partitions int   `json:"partitions"`
}

const splitVersion = 1

// Each split and each raise has a ledger key of its own, so that a write that comes late undoes nothing.
func splitsIn(source string) string     { return "splits/" + source }
func raisesIn(source string) string     { return "partitions/" + source }
func splitsFolder(source string) string { return "_routing/" + source }

// Splits lists a source's in order. The last whose time has come decides.
func Splits(state *ledger.State, source string) ([]*Split, error) {
	splits, err := ledger.List[Split](state, splitsIn(source))
	return slices.SortedFunc(maps.Values(splits), func(a, b *Split) int { return cmp.Compare(a.Partitions, b.Partitions) }), err
}

// Raise returns the ledger's record of how many partitions a source's topic is to have.
func Raise(source string, partitions int) store.Record {
	return ledger.Put(fmt.Sprintf("%s/%d", raisesIn(source), partitions), partitions)
}

// MostPartitions returns how many partitions the log and the lake have of a source, or 0 if that is not recorded.
func MostPartitions(state *ledger.State, source string) (most int, err error) {
	raises, err := ledger.List[int](state, raisesIn(source))
	for _, partitions := range raises {
		most = max(most, *partitions)
	}
	return most, err
}

func (s Split) entry(source string) store.Record {
	return ledger.Put(fmt.Sprintf("%s/%d", splitsIn(source), s.Partitions), s)
}

// NewSplit returns the ledger's record of a split, which it first keeps in the lake, in case the log is lost.
func NewSplit(ctx context.Context, lake store.Lake, source string, from int64, partitions int) (store.Record, error) {
	name := fmt.Sprintf("%s/%04d.json", splitsFolder(source), partitions)
	split := Split{Version: splitVersion, From: from, Partitions: partitions}
	data, err := json.Marshal(split)
	if err == nil {
		err = lake.Create(ctx, name, data)
	}
	if errors.Is(err, fs.ErrExist) && from != calendar.Earliest { // the ledger never had it, and its time may have passed
		if err = lake.Remove(ctx, name); err == nil {
			err = lake.Create(ctx, name, data)
		}
	} else if errors.Is(err, fs.ErrExist) {
		err = nil
	}
	return split.entry(source), err
}

// SplitsInLake returns the ledger's records of the splits and raises that the lake has of a source.
func SplitsInLake(ctx context.Context, lake store.Lake, source string) (entries []store.Record, err error) {
	names, err := lake.List(ctx, splitsFolder(source))
	for _, name := range names {
		data, err := lake.Read(ctx, splitsFolder(source)+"/"+name)
		if err != nil {
			return nil, err
		}
		var s Split
		if err := json.Unmarshal(data, &s); err != nil || s.Version != splitVersion {
			return nil, diag.New(diag.Corrupt, "the lake's file %s/%s is damaged, or of a later release", splitsFolder(source), name)
		}
		entries = append(entries, s.entry(source), Raise(source, s.Partitions))
	}
	return entries, err
}
