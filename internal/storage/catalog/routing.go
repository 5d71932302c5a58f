package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// Routing is the history of a source whose partitions have been raised.
//
// Both layers find the copies of an event within one partition, so a copy must go where the first
// went. Copies have one event time, and so the number of partitions goes by that: a raise holds from
// a time that no stored event has yet. Moving the stored events lost to this, as a rewrite of the
// whole lake during which nothing could be taken in.
type Routing struct {
	// Splits is in order. The last whose time has come decides.
	Splits []Split `json:"splits"`
}

// Split says among how many partitions the events from a time on are divided.
type Split struct {
	Version    int   `json:"version"`
	From       int64 `json:"from"`
	Partitions int   `json:"partitions"`
}

const splitVersion = 1

func routingKey(source string) string   { return "routing/" + source }
func splitsFolder(source string) string { return "_routing/" + source }

// RoutingOf returns nil for a source that has always had the partitions that it has.
func RoutingOf(state *ledger.State, source string) (*Routing, error) {
	return ledger.Get[Routing](state, routingKey(source))
}

func mostKey(source string) string { return "partitions/" + source }

// RaiseMost returns the ledger's record that a process has declared more partitions than any before.
func RaiseMost(source string, partitions int) store.Record {
	return ledger.Put(mostKey(source), partitions)
}

// MostPartitions returns how many partitions the log and the lake have of a source, or 0 if they have never been raised.
func MostPartitions(state *ledger.State, source string) (int, error) {
	most, err := ledger.Get[int](state, mostKey(source))
	if most == nil {
		return 0, err
	}
	return *most, err
}

// Entry returns the ledger's record of r.
func (r Routing) Entry(source string) store.Record { return ledger.Put(routingKey(source), r) }

// Last returns the number of partitions for the latest events.
func (r Routing) Last() int { return r.Splits[len(r.Splits)-1].Partitions }

// WithSplit returns r with one more split, which it first keeps in the lake, in case the log is lost.
func (r Routing) WithSplit(ctx context.Context, lake store.Lake, source string, from int64, partitions int) (Routing, error) {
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
	return Routing{Splits: append(slices.Clip(r.Splits), split)}, err
}

// RoutingInLake makes a source's Routing again from the lake, or returns nil if that has none.
func RoutingInLake(ctx context.Context, lake store.Lake, source string) (*Routing, error) {
	names, err := lake.List(ctx, splitsFolder(source))
	if len(names) == 0 {
		return nil, err
	}
	r := &Routing{Splits: make([]Split, len(names))}
	for i, name := range names {
		data, err := lake.Read(ctx, splitsFolder(source)+"/"+name)
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(data, &r.Splits[i]); err != nil || r.Splits[i].Version != splitVersion {
			return nil, diag.New(diag.Corrupt, "the lake's file %s/%s is damaged, or of a later release", splitsFolder(source), name)
		}
	}
	return r, nil
}
