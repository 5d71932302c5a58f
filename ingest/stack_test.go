//go:build stack

package ingest_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/infra"
	"github.com/tideline-data/tideline/ingest/internal/record"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/platform"
)

// onStack gives a process connections of its own to Kafka and HDFS.
func onStack(t *testing.T) func(*platform.Env) {
	kafka, lake := os.Getenv("TIDELINE_KAFKA"), os.Getenv("TIDELINE_LAKE")
	require.True(t, kafka != "" && lake != "", "TIDELINE_KAFKA and TIDELINE_LAKE are needed: run make stack-up")
	return func(env *platform.Env) {
		stores, err := infra.Open(t.Context(), infra.Options{Project: env.Project.Name, Data: t.TempDir(), Kafka: kafka, Lake: lake})
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, stores.Close()) })
		env.Stores = stores
		env.Ledger, err = ledger.Open(t.Context(), stores.Log)
		require.NoError(t, err)
		t.Cleanup(env.Ledger.Close)
	}
}

func newStackRig(t *testing.T, p *plan.Project, changes ...func(*platform.Env)) *rig {
	p.Name = fmt.Sprint("ingest_", rand.Uint32())
	if p.Sources[0].Topic != "" {
		p.Sources[0].Topic = p.Name + ".orders" // so that it can be deleted as one of the project's
	}
	r := newRig(t, p, append(changes, onStack(t))...)
	t.Cleanup(func() {
		r.env.Ledger.Close()
		ctx := context.Background()
		require.NoError(t, r.env.Log.Delete(ctx, record.Topic("ods"), "receipts.ods.v1", "claims.ods.v1", "rejects.ods.v1", "ledger.v1", "orders"))
		require.NoError(t, r.env.Lake.Remove(ctx, "ods"))
	})
	return r
}

func TestTwoProcessesOnKafkaAndHDFS(t *testing.T) {
	t.Parallel()
	r := newStackRig(t, project(2, keyed))
	rigs := []*rig{r, r.sibling(onStack(t))}
	rigs[1].run()
	together(t, 12, func(i int) error {
		_, err := rigs[i%2].post(fmt.Sprint("key", i%3), strings.NewReader(events(i%3, i%3+1)))
		return err
	})
	together(t, 12, func(i int) error {
		_, err := rigs[i%2].post("", strings.NewReader(events(3+i, 4+i)))
		return err
	})
	require.Equal(t, "4985 accepted, 0 already loaded, 0 rejected, 0 late", r.load(events(15, 5000)))
	before := r.settle()
	require.Equal(t, "1000 accepted, 4985 already loaded, 1 rejected, 0 late", rigs[1].load(events(15, 6000)+"junk"))
	require.Equal(t, numbers(0, 6000), r.logged("id"))
	require.Equal(t, numbers(0, 6000), r.archived("id"))

	require.NoError(t, r.Compact(t.Context()))
	require.Len(t, r.stored(), 2)
	require.Equal(t, numbers(0, 5000), slices.Sorted(slices.Values(r.scan(before, "id"))))
	r.trim()
	require.Equal(t, numbers(0, 6000), r.logged("id"))
	c := r.counts()
	require.Equal(t, [3]int64{6000, 1, 6000}, [3]int64{c.Acknowledged, c.Rejected, c.Archived})
}

func TestATopicThatIsMadeAgainIsReadFromItsStart(t *testing.T) {
	t.Parallel()
	for name, running := range map[string]bool{"while stopped": false, "while running": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newStackRig(t, project(1, inbox))
			r.produce(1, events(0, 1000))
			stop := r.run()
			require.Equal(t, numbers(0, 1000), r.archived("id"))
			if !running {
				stop()
			}
			require.NoError(t, r.env.Log.Delete(t.Context(), "orders"))
			require.Zero(t, r.counts().Inbox)
			require.ErrorContains(t, r.CheckArchive(t.Context(), "ods"), "has been deleted")
			_, err := r.env.Log.Foreign(t.Context(), r.source().Topic, 0)
			require.Equal(t, diag.NotFound, diag.KindOf(err), "it is its owner's to make")

			r.produce(1, events(1000, 2500))
			if !running {
				require.EqualValues(t, 1500, r.counts().Inbox)
				r.run()
			}
			require.Equal(t, numbers(0, 2500), r.archived("id"))
			require.Contains(t, r.rejects().Rejects[0].Reason, "made again")
			require.NoError(t, r.CheckArchive(t.Context(), "ods"))
		})
	}
}

func TestATopicWrittenByKcat(t *testing.T) {
	t.Parallel()
	r := newStackRig(t, project(2, keyed, inbox))
	_, err := r.env.Log.Foreign(t.Context(), r.source().Topic, 3)
	require.NoError(t, err)
	kcat := func(lines string, flags ...string) {
		cmd := exec.CommandContext(t.Context(), "kcat", append(flags, "-P", "-b", os.Getenv("TIDELINE_KAFKA"), "-t", r.source().Topic)...)
		cmd.Stdin = strings.NewReader(lines)
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	kcat(strings.Join(mixed, "\n") + "\n")
	stop := r.run()
	require.Equal(t, []string{"1", "5"}, r.archived("id"))
	stop()

	kcat(event(6, "03-10 09:00"), "-p", "2", "-z", "snappy")
	kcat(event(7, "03-10 09:00"), "-p", "0", "-X", "transactional.id="+r.env.Project.Name)
	r = r.sibling(onStack(t))
	r.run()
	require.Equal(t, []string{"1", "5", "6", "7"}, r.archived("id"))
	require.EqualValues(t, 3, r.rejects().Total)
}

func TestAvroOnKafka(t *testing.T) {
	t.Parallel()
	testEvolvingAvro(t, newStackRig)
	testDebeziumInAvro(t, newStackRig)
}
