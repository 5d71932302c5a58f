// Package claims says which of a source's journals has the receipt for an idempotency key.
//
// A journal has one writer at a time, so processes that shared one would fence each other on every
// request. Instead each request appends a claim, for its key and its own process's journal, to a
// partition that all read. The first claim wins, and each later one keeps it alive.
//
// A claim's key is the idempotency key's hash. Its value is a byte for the journal, and then the
// second of the request as 8 bytes, big-endian.
package claims

import (
	"cmp"
	"context"
	"encoding/binary"
	"maps"
	"time"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/base/slow"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// slack, in seconds, is more than clocks differ by and a request takes.
const slack = 3600

// Key is a hash of an idempotency key.
type Key [16]byte

type winner struct {
	journal      uint8
	offset, last int64 // of the first claim, and the second of the latest
}

// Claims is safe for concurrent use.
type Claims struct {
	log       store.Log
	partition store.Partition
	// life is the seconds after a key's latest claim from which the next one wins anew.
	life int64

	mu      slow.Lock // guards what follows
	winners map[Key]winner
	offset  int64
	swept   int64
}

// Topic returns a source's.
func Topic(source string) store.Topic {
	return store.Topic{Name: "claims." + source + ".v1", Partitions: 1}
}

// New returns the claims of a source whose receipts are kept for ttl. It touches no store.
func New(log store.Log, source string, ttl time.Duration) *Claims {
	return &Claims{log: log, partition: store.Partition{Topic: Topic(source).Name}, life: int64(ttl.Seconds()) + slack, winners: map[Key]winner{}}
}

// Claim returns a key's journal, which is own unless another has it already.
func (c *Claims) Claim(ctx context.Context, key Key, own uint8, now time.Time) (uint8, error) {
	at := now.Unix()
	claim := store.Record{Partition: c.partition, Key: key[:], Value: binary.BigEndian.AppendUint64([]byte{own}, uint64(at))}
	if err := c.log.Append(ctx, claim); err != nil {
		return 0, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if at-c.swept > slack {
		if err := c.sweep(ctx, at); err != nil {
			return 0, err
		}
	}
	for {
		// A winner that is near its end may have been followed by another, in what is not read yet.
		if w, found := c.winners[key]; found && at < w.last+c.life-slack {
			return w.journal, nil
		}
		if err := c.read(ctx); err != nil {
			return 0, err
		}
	}
}

func (c *Claims) read(ctx context.Context) error {
	records, next, err := c.log.Read(ctx, c.partition, c.offset, 4<<20, time.Second)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		c.swept = 0 // the next call looks where the partition starts
		return err
	}
	for _, r := range records {
		if len(r.Key) != len(Key{}) || len(r.Value) != 9 {
			return diag.New(diag.Corrupt, "%s, offset %d is damaged", c.partition.Topic, r.Offset)
		}
		at := int64(binary.BigEndian.Uint64(r.Value[1:]))
		w, found := c.winners[Key(r.Key)]
		if !found || at >= w.last+c.life {
			w = winner{journal: r.Value[0], offset: r.Offset}
		}
		w.last = max(w.last, at)
		c.winners[Key(r.Key)] = w
	}
	c.offset = next
	return nil
}

// sweep reads to the end, and drops the keys that have run out from memory and from the log.
func (c *Claims) sweep(ctx context.Context, now int64) error {
	start, end, err := c.log.Bounds(ctx, c.partition)
	if start > c.offset {
		c.offset, c.winners = start, map[Key]winner{}
	}
	for err == nil && c.offset < end {
		err = c.read(ctx)
	}
	if err != nil {
		return err
	}
	maps.DeleteFunc(c.winners, func(_ Key, w winner) bool { return w.last+c.life+slack < now })
	for _, w := range c.winners {
		end = min(end, w.offset)
	}
	if c.swept = now; end <= start {
		return nil
	}
	return c.log.Trim(ctx, c.partition, end)
}
