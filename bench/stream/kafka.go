package main

import (
	"bytes"
	"context"
	"runtime"
	"time"

	"github.com/tideline-data/tideline/internal/storage/store"
)

// recordsAtOnce makes batches of about 64 KiB on two partitions, as a busy producer writes.
const recordsAtOnce = 1000

// topics are those of an input, under a prefix, and how many events they hold.
type topics struct {
	prefix string
	events int
}

// send fills an input's topics, unless it has already, with one event to a record.
func (b *bench) send(ctx context.Context, in input, prefix string, size int) (topics, error) {
	events, left := in.events(size)
	filled := topics{prefix, left}
	if b.sent[prefix+in.name] {
		return filled, nil
	}
	b.sent[prefix+in.name] = true
	for _, topic := range in.topics {
		if _, err := b.log.Foreign(ctx, prefix+topic, runtime.NumCPU()); err != nil {
			return filled, err
		}
	}
	var records []store.Record
	for e := range events {
		to := store.Partition{Topic: prefix + e.topic, Index: e.key % runtime.NumCPU(), Foreign: true}
		records, left = append(records, store.Record{Partition: to, Value: e.json}), left-1
		if len(records) < recordsAtOnce && left > 0 {
			continue
		}
		if err := b.log.Append(ctx, records...); err != nil || left == 0 {
			return filled, err
		}
		records = records[:0]
	}
	return filled, nil
}

// committed returns the committed records of a topic with one partition, a line each. Of those with one key, the last counts.
func (b *bench) committed(ctx context.Context, topic string) (*bytes.Buffer, error) {
	var lines bytes.Buffer
	add := func(line []byte) {
		if len(line) > 0 {
			lines.Write(line)
			lines.WriteByte('\n')
		}
	}
	p, latest := store.Partition{Topic: topic, Foreign: true}, map[string][]byte{}
	at, end, err := b.log.Bounds(ctx, p)
	for err == nil && at < end {
		var records []store.Record
		records, at, err = b.log.Read(ctx, p, at, 8<<20, time.Second)
		for _, r := range records {
			if len(r.Key) == 0 {
				add(r.Value)
			} else {
				latest[string(r.Key)] = r.Value
			}
		}
	}
	for _, line := range latest {
		add(line)
	}
	return &lines, err
}
