package ingest_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/platform"
	"github.com/tideline-data/tideline/internal/storage/store"
)

func inbox(s *plan.Source) { s.Topic = "orders" }

// produce writes each line as a message, to the partitions of the user's topic in turn.
func (r *rig) produce(partitions int, lines string) {
	_, err := r.env.Log.Foreign(r.t.Context(), r.source().Topic, partitions)
	require.NoError(r.t, err)
	var messages []store.Record
	for line := range strings.Lines(lines) {
		to := store.Partition{Topic: r.source().Topic, Index: len(messages) % partitions, Foreign: true}
		messages = append(messages, store.Record{Partition: to, Value: []byte(strings.TrimSpace(line))})
	}
	require.NoError(r.t, r.env.Log.Append(r.t.Context(), messages...))
}

func TestATopicIsCountedOnceAcrossRestarts(t *testing.T) {
	r := newRig(t, project(2, keyed, inbox))
	r.produce(3, strings.Join(mixed, "\n")+"\n\n")
	require.EqualValues(t, 6, r.counts().Inbox)
	stop := r.run()
	require.Equal(t, []string{"1", "5"}, r.archived("id"))
	stop()

	r = r.sibling()
	r.produce(3, event(6, "03-10 09:00"))
	r.run()
	require.Equal(t, []string{"1", "5", "6"}, r.archived("id"))
	var raw []string
	for _, reject := range r.rejects().Rejects {
		raw = append(raw, reject.Raw)
	}
	require.ElementsMatch(t, mixed[1:4], raw)
	require.Zero(t, r.counts().Inbox)
}

func TestOffsetsStoredWithoutALineageStillCount(t *testing.T) {
	r := newRig(t, project(1, inbox))
	r.produce(1, events(0, 5))
	// As the first release wrote it: format version 1, no expiry, and the offsets in JSON.
	stored := store.Record{Partition: store.Partition{Topic: "receipts.ods.v1", Index: 1}, Key: []byte("iorders"), Value: []byte("\x01\x00[3]")}
	require.NoError(t, r.env.Log.Append(t.Context(), stored))
	r.run()
	require.Equal(t, []string{"3", "4"}, r.archived("id"))
	require.Zero(t, r.rejects().Total)
}

// smallLog says that it takes less than it does, and fails a test that gives it more.
type smallLog struct {
	store.Log
	t *testing.T
}

func (smallLog) MaxRecordBytes() int { return 100_000 }

func (l smallLog) Writer(ctx context.Context, name string) (store.Writer, error) {
	w, err := l.Log.Writer(ctx, name)
	return smallWriter{w, l}, err
}

type smallWriter struct {
	store.Writer
	log smallLog
}

func (w smallWriter) Commit(ctx context.Context, records ...store.Record) error {
	for _, r := range records {
		assert.LessOrEqual(w.log.t, len(r.Key)+len(r.Value), w.log.MaxRecordBytes(), r.Partition.Topic)
	}
	return w.Writer.Commit(ctx, records...)
}

func TestRecordsFitTheLogsLimit(t *testing.T) {
	r := newRig(t, project(1, inbox), func(env *platform.Env) { env.Log = smallLog{env.Log, t} })
	padded := func(id, size int) string { return `{"pad":"` + strings.Repeat("x", size) + `",` + events(id, id+1)[1:] }
	junk := strings.Repeat("?", 60_000) + "\n"
	r.produce(1, padded(0, 90_000)+padded(9, 150_000)+padded(1, 90_000)+junk+junk+padded(2, 0))
	r.run()
	require.Equal(t, numbers(0, 3), r.archived("id"))
	rejects := r.rejects().Rejects
	require.Len(t, rejects, 3)
	require.Contains(t, rejects[0].Reason, "the log takes")
	require.Equal(t, strings.TrimSpace(junk), rejects[2].Raw)
}

func TestABacklogInSeveralPartitionsMakesNothingLate(t *testing.T) {
	t.Parallel()
	r := newRig(t, project(2, keyed, inbox, func(s *plan.Source) { s.Lateness = 0 }))
	// More than one read's worth, in partitions that are read at different paces.
	var lines strings.Builder
	for id := range 3000 {
		lines.WriteString(`{"pad":"` + strings.Repeat("x", 6000*(id%3)) + `",` + events(id, id+1)[1:])
	}
	r.produce(3, lines.String())
	r.run()
	require.NoError(t, r.Advance(t.Context(), instant("03-09 00:00")))
	require.Equal(t, numbers(0, 3000), r.logged("id"))
}

func TestMessagesThatExpiredUnreadAreReported(t *testing.T) {
	r := newRig(t, project(1, inbox), quiet)
	r.produce(1, events(0, 1))
	stop := r.run()
	r.settle()
	stop()
	r.produce(1, events(1, 4))
	require.NoError(t, r.env.Log.Trim(t.Context(), store.Partition{Topic: "orders", Foreign: true}, 3))
	r.run()
	require.Equal(t, []string{"0", "3"}, r.archived("id"))
	require.Contains(t, r.rejects().Rejects[0].Reason, "expired unread")
}

func TestASilentPartitionIsRaised(t *testing.T) {
	t.Parallel()
	r := newRig(t, project(2))
	r.run()
	r.accept(event(1, "03-10 09:00"))
	eventually(t, "a raise", func() bool { r.pass(time.Second); return r.counts().Ends[1].Offset > 0 })
	require.Equal(t, source.Clock{Time: instant("03-10 09:00"), Watermark: instant("03-10 08:00")}, r.counts().Ends[1].Clock)
}

func TestAnIdleSourceRunsOnWithTheWallClock(t *testing.T) {
	t.Parallel()
	r := newRig(t, project(1, func(s *plan.Source) { s.Idle = 5 * calendar.Minute }))
	r.run()
	r.accept(event(1, "03-10 09:00"))
	eventually(t, "an idle record", func() bool { r.pass(time.Minute); return r.counts().Ends[0].Clock.Time > instant("03-10 09:00") })
	want := r.clock.Load() - 3*calendar.Hour
	eventually(t, "the clock keeps pace", func() bool { return r.counts().Ends[0].Clock.Time >= want })
	require.Equal(t, source.Clock{Time: want, Watermark: want - calendar.Hour}, r.counts().Ends[0].Clock)
}

func TestProcessesDivideATopicAndHandItOver(t *testing.T) {
	first := newRig(t, project(2, keyed, inbox))
	second := first.sibling()
	accepted := func(r *rig) (total float64) {
		families, err := r.env.Metrics.(prometheus.Gatherer).Gather()
		require.NoError(t, err)
		for _, family := range families {
			if family.GetName() == "tideline_ingest_events_total" {
				total += family.GetMetric()[0].GetCounter().GetValue()
			}
		}
		return total
	}
	sent := 0
	send := func() {
		first.produce(12, events(sent, sent+120))
		sent += 120
		require.Equal(t, numbers(0, sent), first.archived("id"))
	}
	first.run()
	send()
	stop := second.run()
	eventually(t, "both take half", func() bool {
		before := [2]float64{accepted(first), accepted(second)}
		send()
		return accepted(first) == before[0]+60 && accepted(second) == before[1]+60
	})
	stop()
	send()
}
