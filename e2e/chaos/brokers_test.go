//go:build chaos

package chaos

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
	"github.com/tideline-data/tideline/infra"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// ownKafka starts the Kafka of a stack, with some more settings.
func ownKafka(t *testing.T, newStack func(testing.TB) *harness.Stack, settings string) *harness.Stack {
	if !*restarts {
		t.Skip("it needs servers of its own")
	}
	stack := newStack(t)
	stack.Write("kafka/extra", settings)
	stack.Run("up", "kafka")
	return stack
}

func openLog(t *testing.T, stack *harness.Stack, project string) store.Log {
	stores, err := infra.Open(t.Context(), infra.Options{Project: project, Data: t.TempDir(), Kafka: stack.Getenv("TIDELINE_KAFKA")})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, stores.Close()) })
	return stores.Log
}

func administer(t *testing.T, stack *harness.Stack, work func(sarama.ClusterAdmin)) {
	config := sarama.NewConfig()
	config.Version = sarama.V4_0_0_0
	admin, err := sarama.NewClusterAdmin(strings.Split(stack.Getenv("TIDELINE_KAFKA"), ","), config)
	require.NoError(t, err)
	defer func() { require.NoError(t, admin.Close()) }()
	work(admin)
}

// The cluster has Kafka's own defaults, of one replica, so it gives no help.
func TestTopicsMadeWhileABrokerIsDownGetThreeReplicas(t *testing.T) {
	stack := ownKafka(t, harness.NewCluster, "default.replication.factor=1\nmin.insync.replicas=1")
	stack.Run("down", "kafka/broker3")
	log := openLog(t, stack, "short")
	require.NoError(t, log.Create(t.Context(), store.Topic{Name: "events", Partitions: 3}))
	for p := range 3 {
		require.NoError(t, log.Append(t.Context(), store.Record{Partition: store.Partition{Topic: "events", Index: p}, Value: []byte("x")}))
	}
	administer(t, stack, func(admin sarama.ClusterAdmin) {
		topics, err := admin.ListTopics()
		require.NoError(t, err)
		require.EqualValues(t, 3, topics["short.events"].ReplicationFactor)
		require.Equal(t, new("2"), topics["short.events"].ConfigEntries["min.insync.replicas"])
	})
}

// countOnKafka counts the events of one source, which has no id, on a stack's Kafka.
func countOnKafka(t *testing.T, stack *harness.Stack) *harness.Server {
	s := harness.New(t, harness.Files{
		"tideline.yaml":    "batch: {schedule: 'off'}\nsources:\n  ods_notes:\n    time: at\n    topic: notes\n    partitions: 1\n    columns: {n: bigint, at: timestamp, text: text}\n",
		"models/dws_n.sql": "SELECT date_trunc('day', at) AS day, count(*) AS notes, sum(n) AS total FROM ods_notes GROUP BY 1",
	})
	s.Env = []string{"TIDELINE_KAFKA=" + stack.Getenv("TIDELINE_KAFKA")}
	return s
}

func note(n, size int) string {
	return fmt.Sprintf(`{"n": %d, "at": "2026-03-01T10:00:00Z", "text": "%d%s"}`, n, n, strings.Repeat("x", size))
}

func TestAHostedKafka(t *testing.T) {
	stack := ownKafka(t, harness.NewStack, "create.topic.policy.class.name=HostedPolicy\nmessage.max.bytes=2097164\nsocket.request.max.bytes=8500000")
	s := countOnKafka(t, stack)
	s.Start()
	s.Send("ods_notes", note(1, 3<<20), note(2, 7<<20), note(3, 7<<20))
	// One is too large once it is typed, and the other's bytes do not fit in a record of rejects.
	status, reply, err := s.Request("POST", "/v1/sources/ods_notes/events", nil, note(4, 0)+"\n"+note(9, 8<<20-80)+"\n"+strings.Repeat("?", 7<<20))
	require.NoError(t, err)
	require.Less(t, status, 300, "%s", reply)
	require.Contains(t, string(reply), "the log takes")
	s.Run("wait")
	s.Expect("dws_n?by=", "4 10")
}

// A broker whose machine loses power comes back without what was only in the page cache.
func TestATopicThatComesBackShorter(t *testing.T) {
	stack := ownKafka(t, harness.NewStack, "")
	s, log := countOnKafka(t, stack), openLog(t, stack, "producer")
	produce := func(from, to int) {
		for n := from; n < to; n += 10 {
			var messages []store.Record
			for i := range 10 {
				messages = append(messages, store.Record{Partition: store.Partition{Topic: "notes", Foreign: true}, Value: []byte(note(n+i, 0))})
			}
			require.NoError(t, log.Append(t.Context(), messages...))
		}
	}
	segment := filepath.Join(stack.Dir, "kafka/data/notes-0/00000000000000000000.log")
	loseTail := func(produceTail func()) {
		before, err := os.Stat(segment)
		require.NoError(t, err)
		produceTail()
		s.Run("wait")
		s.Stop()
		stack.Run("down", "--kill", "kafka")
		require.NoError(t, os.Truncate(segment, before.Size()))
		stack.Run("up", "kafka")
		log = openLog(t, stack, "producer")
	}
	expect := func(n int) {
		s.Run("wait")
		s.Expect("dws_n?by=", fmt.Sprint(n, n*(n-1)/2))
	}
	_, err := log.Foreign(t.Context(), "notes", 1)
	require.NoError(t, err)
	s.Start()
	produce(0, 100)

	loseTail(func() { produce(100, 110) })
	s.Start()
	expect(110)

	loseTail(func() { produce(110, 170) })
	produce(170, 300) // past where it had been read
	s.Start()
	expect(300)
	require.Equal(t, 2, strings.Count(s.Run("rejects"), "lost its messages from offset 100"))
}

// nodeProcess names the first, second or third process of a kind in the stack.
func nodeProcess(kind string, number int) string { return kind + []string{"", "2", "3"}[number-1] }

// brokerFaults need three brokers and three DataNodes.
func (c *cluster) brokerFaults(r *run) []fault {
	node := func(name string) string { return nodeProcess(name, 1+r.random.IntN(3)) }
	without := func(down ...string) {
		c.stack.Run("down", down...)
		r.awaitProgress()
		c.stack.Run("up", "kafka")
		r.awaitProgress()
		c.electPreferredLeaders(r)
	}
	faults := []fault{
		{"kill a broker, and elect it again", func() { without("--kill", node("kafka/broker")) }},
		{"stop a broker, and elect it again", func() { without(node("kafka/broker")) }},
		{"freeze a broker until it is deposed", func() {
			thaw := c.stack.Freeze(node("kafka/broker"))
			time.Sleep(groupTimeout)
			r.awaitProgress()
			thaw()
			r.awaitProgress()
			c.electPreferredLeaders(r)
		}},
	}
	if *onS3 {
		return faults
	}
	return append(faults,
		fault{"kill a DataNode, and archive without it", func() {
			c.stack.Run("down", "--kill", node("hdfs/datanode"))
			r.awaitProgress()
			began := time.Now()
			c.serving.Run("wait")
			r.t.Logf("        archived in %.0f s", time.Since(began).Seconds())
			c.stack.Run("up", "hdfs")
		}})
}

// electPreferredLeaders moves leaders between brokers that are all alive, once every replica has caught up.
func (c *cluster) electPreferredLeaders(r *run) {
	administer(c.t, c.stack, func(admin sarama.ClusterAdmin) {
		r.await("the preferred leaders", func() bool {
			results, err := admin.ElectLeaders(sarama.PreferredElection, nil)
			for _, partitions := range results {
				for _, p := range partitions {
					if p.ErrorCode != sarama.ErrNoError && p.ErrorCode != sarama.ErrElectionNotNeeded {
						err = p.ErrorCode
					}
				}
			}
			if err != nil {
				time.Sleep(time.Second)
			}
			return err == nil
		})
	})
}
