// Package store declares the four stores that Tideline runs on. Each has a
// production and an embedded adapter under infra, and one contract test that
// both pass. Every store is safe for concurrent use and belongs to one project:
// adapters add the project's name to topics, paths, databases and keys.
//
// An error from a store that cannot be reached has the kind diag.Unavailable and
// names the store. After any error a write may or may not have happened.
package store

import (
	"context"
	"errors"
	"slices"
	"time"
)

// MaxRecordBytes is the size of the largest record that any log takes. A given
// log may take less: see Log.MaxRecordBytes.
const MaxRecordBytes = 30 << 20

// The errors of a log that callers act on.
var (
	// ErrFenced means that a newer Writer has this one's name.
	ErrFenced = errors.New("fenced by a newer writer")
	// ErrTrimmed means that an offset is older than the oldest record kept.
	ErrTrimmed = errors.New("the log no longer holds this offset")
)

// Topic describes a set of partitions.
type Topic struct {
	Name       string
	Partitions int
	// Compact lets the log drop a record once a later one has the same key, and
	// drop a record whose value is nil a day or more after it was written.
	// Other topics keep every record until Trim.
	Compact bool
	// Grow has Create add the partitions that an existing topic lacks.
	Grow bool
}

// Partition names one ordered sequence of records.
type Partition struct {
	Topic string
	Index int
	// Foreign marks a user's topic: its name is used as it is.
	Foreign bool
}

// Record is an entry in a partition. Offsets rise, with gaps.
type Record struct {
	Partition Partition
	Offset    int64 // set by the log
	Key       []byte
	Value     []byte
}

// Limits says what a user's topic takes.
type Limits struct {
	// MaxRecordBytes bounds the key and value of a record together.
	MaxRecordBytes int
	// Compact means that it refuses a record without a key.
	Compact bool
}

// Lineage tells a topic from an earlier one of its name, and changes whenever a
// partition may have lost its last records. It is read-only.
type Lineage struct {
	// ID is empty if the log cannot tell, as in Kafka before 2.8.
	ID string `json:"id"`
	// Epochs has a number for each partition, which rises with each new leader.
	Epochs []int32 `json:"epochs"`
}

// Equal reports whether offsets read under one are certain to hold under the other.
func (l Lineage) Equal(other Lineage) bool {
	return l.ID == other.ID && slices.Equal(l.Epochs, other.Epochs)
}

// Log is the ordered, durable record of events and of what tasks commit.
type Log interface {
	// Create makes the topics that do not exist.
	Create(ctx context.Context, topics ...Topic) error
	// Foreign returns how many partitions a user's topic has. If it does not
	// exist, it is made with create partitions, or is a diag.NotFound if that is 0.
	Foreign(ctx context.Context, topic string, create int) (int, error)
	// Delete removes the topics that exist.
	Delete(ctx context.Context, topics ...string) error

	// MaxRecordBytes bounds the key and value of a record together, in every
	// topic that has been given to Create. A larger one is a diag.TooLarge.
	MaxRecordBytes() int
	// Limits describes a user's topic as it is now.
	Limits(ctx context.Context, topic string) (Limits, error)
	// Lineage describes a topic as of now, and so of every Read that has returned.
	Lineage(ctx context.Context, topic string, foreign bool) (Lineage, error)
	// Surviving returns where to read on in a partition that was read up to
	// offset under an epoch: there, or earlier if it has been cut short since.
	Surviving(ctx context.Context, p Partition, epoch int32, offset int64) (int64, error)

	// Append returns once all records are durable, in order within a partition.
	Append(ctx context.Context, records ...Record) error
	// Writer fences every earlier Writer of this name, in any process. When it
	// returns, their commits are all either readable or never will be.
	Writer(ctx context.Context, name string) (Writer, error)

	// Read returns committed records from offset from on: about maxBytes of
	// them, or a few times that of a foreign topic, and at least one if there is
	// any. It waits up to wait for one. next is where to read on; it passes gaps,
	// and so comes to equal Bounds' end.
	// The caller owns the records' bytes.
	Read(ctx context.Context, p Partition, from int64, maxBytes int, wait time.Duration) (records []Record, next int64, err error)
	// Bounds returns the oldest offset kept, and one past every record whose
	// Append or Commit has returned.
	Bounds(ctx context.Context, p Partition) (start, end int64, err error)
	// Trim lets the log drop the records before an offset.
	Trim(ctx context.Context, p Partition, before int64) error

	// Roll puts the records so far in other files than later ones. A server frees only whole files, so Purge
	// covers the records that were replaced before a Roll, and those of a Trim that passes one.
	// It may fail with ErrKept. The ends of the partitions may move.
	Roll(ctx context.Context, topics ...string) error

	Space

	// Share divides the tasks 0 to n-1 among the processes that call it with
	// one group, and calls run, on its own goroutine, for each task that falls
	// to this one. It cancels run's context when the task moves away, and
	// returns when ctx is done and every run has returned. Two processes may
	// believe for a while that they own a task: a Writer makes that safe.
	Share(ctx context.Context, group string, n int, run func(ctx context.Context, task int)) error
	// ShareStateful is Share for tasks that keep state on local disk. A task leaves a process that
	// is alive only for one that has followed it. All processes of a group must use the same call.
	ShareStateful(ctx context.Context, group string, tasks StatefulTasks) error

	Close() error
}

// StatefulTopic names the empty topic that a log may keep for ShareStateful. Delete it when the group has ended for good.
func StatefulTopic(group string) string { return "share.v2." + group }

// StatefulTasks are the tasks 0 to N-1 of a group. A process is never in Run and Follow for one task at once.
type StatefulTasks struct {
	N int
	// Standbys is how many other processes are to follow each task.
	Standbys int
	Run      func(ctx context.Context, task int)
	// Follow keeps a task's local state up to date until ctx is done. It calls warm once that has caught up.
	Follow func(ctx context.Context, task int, warm func())
	// Stored reports whether the process has any of a task's state, however old.
	Stored func(task int) bool
}

// Writer appends in transactions, for one goroutine at a time.
type Writer interface {
	// Commit makes all of the records durable and readable, or none. After an
	// error, close the Writer; a new one and a Read tell what happened.
	// In every partition, the records follow those of each commit that anyone
	// had read before the call.
	Commit(ctx context.Context, records ...Record) error
	Close() error
}
