// Package intake is every way into a source's log: requests, files, a user's topic,
// rejects that are tried again, and clock records.
//
// Each way decodes its records once and commits, in one transaction, the events,
// the records that were rejected and a note by which a repeat is recognised. So a
// failure leaves all of a delivery or none of it.
package intake

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/tideline-data/tideline/ingest/internal/claims"
	"github.com/tideline-data/tideline/ingest/internal/feed"
	"github.com/tideline-data/tideline/ingest/internal/journal"
	"github.com/tideline-data/tideline/ingest/internal/record"
	"github.com/tideline-data/tideline/ingest/internal/registry"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/format/changelog"
	"github.com/tideline-data/tideline/internal/format/decode"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/platform"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// A source has a journal per partition of its receipts topic. Loads, and the keyed requests of a
// lone process, go through one, which processes take from each other as they need it.
// For other requests each process settles on one of the open ones.
const (
	keyedJournal = iota
	inboxJournal
	firstOpenJournal
	journals = 8
)

// Intake is safe for concurrent use.
type Intake struct {
	env     platform.Env
	feed    *feed.Feed
	metrics *metrics
	memory  *pool
	gates   map[string]*gate
}

// gate is the way into one source.
type gate struct {
	*plan.Source
	commits  atomic.Int64
	log      store.Log
	ledger   *ledger.Ledger
	options  decode.Options
	opener   *registry.Opener
	columns  []record.Column
	time     int
	key      []int
	journals [journals]*journal.Journal
	open     atomic.Int32 // counted from firstOpenJournal
	claims   *claims.Claims
	// keysSpread is set once this process has read spreadKey.
	keysSpread atomic.Bool
	// spread counts the rows of a source without a key, which take partitions in turn.
	spread atomic.Int64

	// These are for a change log.
	now      func() time.Time
	arrivals arrivalClock
	rejected rejectIndex
	rekeying rekeying
	table    atomic.Pointer[changelog.Table]
}

// New creates the sources' topics.
func New(ctx context.Context, env platform.Env, f *feed.Feed) (*Intake, error) {
	in := &Intake{env: env, feed: f, metrics: newMetrics(env.Metrics), memory: newPool(env.IngestMemory), gates: map[string]*gate{}}
	schemas, err := registry.Connect(env.SchemaRegistry)
	if err != nil {
		return nil, err
	}
	var topics []store.Topic
	for _, s := range env.Project.Sources {
		in.gates[s.Name] = newGate(env, s)
		in.gates[s.Name].opener = registry.NewOpener(schemas, in.gates[s.Name].options.Avro())
		in.metrics.begin(s.Name)
		topics = append(topics,
			store.Topic{Name: record.Topic(s.Name), Partitions: s.Partitions},
			store.Topic{Name: receiptsTopic(s.Name), Partitions: journals, Compact: true},
			claims.Topic(s.Name),
			store.Topic{Name: rejectsPartition(s.Name).Topic, Partitions: 1})
	}
	return in, env.Log.Create(ctx, topics...)
}

func receiptsTopic(source string) string { return "receipts." + source + ".v1" }

func newGate(env platform.Env, s *plan.Source) *gate {
	g := &gate{
		Source: s, log: env.Log, ledger: env.Ledger, claims: claims.New(env.Log, s.Name, keyTTL), time: s.Index(s.Time)[0], key: s.Index(s.Key...), now: env.Now,
		options: decode.Options{Schema: &s.Schema, Zone: env.Project.Zone, Time: s.Time, ID: s.ID, Table: s.Table, Undeclared: !s.DropUndeclared},
	}
	for _, c := range s.Columns {
		g.columns = append(g.columns, record.Column{Name: c.Name, From: c.From})
	}
	if s.ChangeLog() { // a delete may have nothing but its id to be routed by
		g.columns, g.key = append(g.columns, changeColumns...), s.Index(s.ID...)
		g.options.Snapshots = new(changelog.Snapshots)
	}
	if s.Versioned {
		g.time = len(s.Columns)
	}
	for i := range g.journals {
		g.journals[i] = journal.New(env.Log, store.Partition{Topic: receiptsTopic(s.Name), Index: i}, env.Now)
	}
	return g
}

func (in *Intake) gate(source string) (*gate, error) {
	if g := in.gates[source]; g != nil {
		return g, nil
	}
	err := diag.New(diag.NotFound, "there is no source %q", source)
	if in.env.Project.Dimension(source) != nil {
		return nil, err.WithHint("it is a dimension: send a snapshot with tideline load %s FILE", source)
	}
	var names []string
	for _, s := range in.env.Project.Sources {
		names = append(names, s.Name)
	}
	return nil, err.WithHint("%s", diag.Suggest(source, names))
}

// openJournal returns the number of this process's own journal. It
// starts with the first, and so fences what its previous run left unfinished there.
func (g *gate) openJournal() uint8 {
	if g.journals[firstOpenJournal+g.open.Load()].Contested() {
		g.open.Store(rand.Int32N(journals - firstOpenJournal))
	}
	return uint8(firstOpenJournal + g.open.Load())
}

// Tally counts the events of a source that were acknowledged, and the records that
// stand rejected.
func (in *Intake) Tally(ctx context.Context, source string) (total journal.Tally, err error) {
	g, err := in.gate(source)
	if err != nil {
		return total, err
	}
	for _, j := range g.journals {
		err := j.View(ctx, func(tx *journal.Txn) error {
			total.Accepted += tx.Tally().Accepted
			total.Rejected += tx.Tally().Rejected
			return nil
		})
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

// Recover fences this process's previous run. Until then, or until the log's own time
// limit, a commit that it left open holds up the source's readers.
func (in *Intake) Recover(ctx context.Context, source string) {
	g, done := in.gates[source], func(*journal.Txn) error { return nil }
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	retry.Forever(ctx, in.env.Logger, "open the receipts of "+source, func(ctx context.Context) error {
		err := errors.Join(g.journals[firstOpenJournal].Update(ctx, done), g.journals[keyedJournal].Update(ctx, done))
		if err == nil {
			stop()
		}
		return err
	})
}

// Close releases the log's writers.
func (in *Intake) Close() (err error) {
	for _, g := range in.gates {
		for _, j := range g.journals {
			err = errors.Join(err, j.Close())
		}
	}
	return err
}
