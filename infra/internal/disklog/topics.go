package disklog

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/storage/store"
)

type topic struct {
	ID         int64 `json:"id"`
	Partitions int   `json:"partitions"`
	Compact    bool  `json:"compact,omitempty"`
	parts      []*partition
}

type partition struct {
	id       []byte
	assigned int64 // the next offset to give out
	deleted  bool
	// These are guarded by Log.mu.
	start, end int64         // end is past the last durable record
	changed    chan struct{} // closed when end rises or the topic goes
}

func (p *partition) wake() {
	close(p.changed)
	p.changed = make(chan struct{})
}

// storedName keeps users' topics apart from the project's.
func storedName(name string, foreign bool) string {
	if foreign {
		return "user/" + name
	}
	return "own/" + name
}

func topicKey(name string) []byte { return append([]byte{spaceTopic}, name...) }

func (l *Log) loadTopics() (err error) {
	it, err := l.db.NewIter(&pebble.IterOptions{LowerBound: []byte{spaceTopic}, UpperBound: []byte{spaceTopic + 1}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, it.Close()) }()
	for it.First(); it.Valid(); it.Next() {
		t := new(topic)
		if err := json.Unmarshal(it.Value(), t); err != nil {
			return err
		}
		if err := l.addTopic(string(it.Key()[1:]), t); err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) addTopic(name string, t *topic) (err error) {
	for i := len(t.parts); i < t.Partitions; i++ {
		p := &partition{id: binary.BigEndian.AppendUint32(number(t.ID), uint32(i)), changed: make(chan struct{})}
		if p.start, err = getNumber(l.db, p.key(spaceStart)); err != nil {
			return err
		}
		if p.end, err = getNumber(l.db, p.key(spaceEnd)); err != nil {
			return err
		}
		p.assigned = p.end
		t.parts = append(t.parts, p)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.topics[name] = t
	return nil
}

func (l *Log) topic(name string) *topic {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.topics[name]
}

func (l *Log) partition(p store.Partition) (*partition, error) {
	t := l.topic(storedName(p.Topic, p.Foreign))
	if t == nil || p.Index < 0 || p.Index >= t.Partitions {
		return nil, diag.New(diag.NotFound, "the log has no partition %d of topic %s", p.Index, p.Topic)
	}
	return t.parts[p.Index], nil
}

// ensure returns how many partitions a topic has, making or growing it first if need be.
func (l *Log) ensure(ctx context.Context, want store.Topic, foreign bool) (partitions int, err error) {
	name := storedName(want.Name, foreign)
	err = l.use(ctx, func() error {
		l.order.Lock()
		defer l.order.Unlock()
		t := &topic{ID: rand.Int64N(1 << 53), Partitions: want.Partitions, Compact: want.Compact}
		switch old := l.topic(name); {
		case old != nil && (!want.Grow || old.Partitions >= want.Partitions):
			partitions = old.Partitions
			return nil
		case old != nil:
			t.ID, t.Compact, t.parts = old.ID, old.Compact, slices.Clip(old.parts)
		case want.Partitions < 1:
			return diag.New(diag.NotFound, "the log has no topic %s", want.Name)
		}
		data, err := json.Marshal(t)
		if err != nil {
			return err
		}
		if err := l.db.Set(topicKey(name), data, pebble.Sync); err != nil {
			return l.failure(err)
		}
		partitions = t.Partitions
		return l.failure(l.addTopic(name, t))
	})
	return partitions, err
}

// Create implements store.Log.
func (l *Log) Create(ctx context.Context, topics ...store.Topic) error {
	for _, t := range topics {
		if _, err := l.ensure(ctx, t, false); err != nil {
			return err
		}
	}
	return nil
}

// Foreign implements store.Log.
func (l *Log) Foreign(ctx context.Context, name string, create int) (int, error) {
	return l.ensure(ctx, store.Topic{Name: name, Partitions: create}, true)
}

// MaxRecordBytes implements store.Log.
func (*Log) MaxRecordBytes() int { return store.MaxRecordBytes }

// Limits implements store.Log.
func (l *Log) Limits(ctx context.Context, name string) (store.Limits, error) {
	_, err := l.Foreign(ctx, name, 0)
	return store.Limits{MaxRecordBytes: store.MaxRecordBytes}, err
}

// Lineage implements store.Log. An open log loses nothing, so it has one epoch.
func (l *Log) Lineage(_ context.Context, name string, foreign bool) (store.Lineage, error) {
	t := l.topic(storedName(name, foreign))
	if t == nil {
		return store.Lineage{}, diag.New(diag.NotFound, "the log has no topic %s", name)
	}
	return store.Lineage{ID: strconv.FormatInt(t.ID, 36), Epochs: make([]int32, t.Partitions)}, nil
}

// Surviving implements store.Log.
func (l *Log) Surviving(ctx context.Context, p store.Partition, _ int32, offset int64) (int64, error) {
	_, end, err := l.Bounds(ctx, p)
	return min(offset, end), err
}

// Delete implements store.Log.
func (l *Log) Delete(ctx context.Context, topics ...string) error {
	return l.use(ctx, func() error {
		l.order.Lock()
		defer l.order.Unlock()
		for _, name := range topics {
			if err := l.deleteTopic(storedName(name, false)); err != nil {
				return l.failure(err)
			}
		}
		return nil
	})
}

func (l *Log) deleteTopic(name string) error {
	t := l.topic(name)
	if t == nil {
		return nil
	}
	l.mu.Lock()
	delete(l.topics, name)
	for _, p := range t.parts {
		p.deleted = true
		p.wake()
	}
	l.mu.Unlock()
	batch := l.db.NewBatch()
	err := batch.Delete(topicKey(name), nil)
	for _, space := range []byte{spaceStart, spaceEnd, spaceRecord, spaceCleaned, spaceLatest, spaceTombstone} {
		from, to := append([]byte{space}, number(t.ID)...), append([]byte{space}, number(t.ID+1)...)
		err = errors.Join(err, batch.DeleteRange(from, to, nil))
	}
	if err == nil {
		err = batch.Commit(pebble.Sync)
	}
	return errors.Join(err, batch.Close())
}
