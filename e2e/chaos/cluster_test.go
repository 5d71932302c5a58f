//go:build chaos

package chaos

import (
	"net/http"
	"os"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
	"github.com/tideline-data/tideline/infra"
)

// groupTimeout is a little more than Kafka waits for a silent worker.
const groupTimeout = 7 * time.Second

// cluster is a process or more for each role. They reach Kafka, ClickHouse and
// the name node through proxies.
type cluster struct {
	t                       *testing.T
	stack                   *harness.Stack // the test's own servers, if it has them
	stores                  infra.Options  // without the proxies
	kafka, clickhouse, lake *harness.Proxy
	door                    *harness.Proxy // in front of the first ingest process
	serving, batch          *harness.Server
	ingest, workers         []*harness.Server
}

func pickLake(hdfs, s3 string) string {
	if *onS3 {
		return s3
	}
	return hdfs
}

func servers() []string { return []string{"kafka", pickLake("hdfs", "s3"), "clickhouse", "redis"} }

func newCluster(t *testing.T) *cluster {
	c := &cluster{t: t}
	getenv := os.Getenv
	if *restarts {
		c.stack = harness.NewCluster(t)
		c.stack.Run("up", servers()...)
		getenv = c.stack.Getenv
	}
	need := func(name string) string {
		require.NotEmpty(t, getenv(name), "%s is not set: run make stack-up and source .stack/env", name)
		return getenv(name)
	}
	c.stores = infra.Options{
		Kafka: need("TIDELINE_KAFKA"), ClickHouse: need("TIDELINE_CLICKHOUSE"), Redis: need("TIDELINE_REDIS"),
	}
	var lake []string
	var address, warehouse string
	c.kafka = harness.NewKafkaProxy(t, c.stores.Kafka)
	if *onS3 {
		c.stores.Lake = need("STACK_S3_LAKE")
		c.lake, address = harness.ProxyURL(t, need("AWS_ENDPOINT_URL_S3"))
		lake = []string{"TIDELINE_LAKE=" + c.stores.Lake, "AWS_ENDPOINT_URL_S3=" + address}
		for _, name := range []string{"AWS_ENDPOINT_URL_S3", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_EC2_METADATA_DISABLED"} {
			require.NoError(t, os.Setenv(name, need(name))) //nolint:usetesting // the test reads the lake too, and is parallel
			lake = slices.Insert(lake, 0, name+"="+need(name))
		}
	} else {
		c.stores.Lake = need("TIDELINE_LAKE")
		c.lake, address = harness.ProxyURL(t, c.stores.Lake)
		lake = []string{"TIDELINE_LAKE=" + address}
	}
	c.clickhouse, warehouse = harness.ProxyURL(t, c.stores.ClickHouse)

	c.serving = newShop(t)
	c.serving.Flags = []string{"--role", "serving"}
	c.serving.Env = append(lake, "TIDELINE_KAFKA="+c.kafka.Address, "TIDELINE_CLICKHOUSE="+warehouse, "TIDELINE_REDIS="+c.stores.Redis)
	c.stores.Project, c.stores.Data = c.serving.Name, t.TempDir()
	c.workers = []*harness.Server{c.start("speed"), c.start("speed")}
	c.ingest = []*harness.Server{c.start("ingest"), c.start("ingest")}
	c.batch = c.start("batch")
	c.serving.Start()
	c.door = harness.NewProxy(t, c.ingest[0].Address)
	return c
}

func (c *cluster) start(role string) *harness.Server {
	s := c.serving.Another("--role", role, "--standbys", strconv.FormatUint(*seed%2, 10))
	s.Address = harness.SteadyAddress(c.t)
	s.Start()
	return s
}

func (c *cluster) doors() []string { return []string{"http://" + c.door.Address, c.ingest[1].URL()} }

func (c *cluster) processes() []*harness.Server {
	return slices.Concat(c.ingest, c.workers, []*harness.Server{c.batch, c.serving})
}

func (c *cluster) faults(r *run) []fault {
	pick := func(among []*harness.Server) *harness.Server { return among[r.random.IntN(len(among))] }
	faults := []fault{
		{"kill ingest as it archives", func() { r.crashDuring(pick(c.ingest), "/v1/wait", "{}") }},
		{"kill batch as it runs", func() { r.crashDuring(c.batch, "/v1/batch", r.load.allDays()) }},
		{"kill serving", func() { crash(c.serving) }},
		{"kill a worker", func() { crash(pick(c.workers)) }},
		{"wipe a worker's disk", func() { c.wipe(pick(c.workers)) }},
		{"freeze a worker", func() { freeze(r, pick(c.workers)) }},
		{"raise partitions", func() { r.raisePartitions(c.processes()...) }},
		{"add or remove a worker", func() { c.scale(r.random.IntN(3)) }},
		{"lose the reply to a Kafka write", func() { r.cut(c.kafka, kafkaCall(produce), nil) }},
		{"lose the reply to a Kafka commit", func() { r.cut(c.kafka, kafkaCall(endTransaction), nil) }},
		{"delay Kafka commits into the next transaction", func() { r.delay(c.kafka, kafkaCall(endTransaction), inNextTransaction) }},
		{"delay Kafka writes into the next transaction", func() { r.delay(c.kafka, kafkaCall(produce, addPartitions), inNextTransaction) }},
		{"reorder Kafka requests", func() {
			r.delay(c.kafka, kafkaCall(produce, initProducer, addPartitions, endTransaction), afterSome(r.random.IntN(200)))
		}},
		{"lose the reply to a ClickHouse insert", func() { r.cut(c.clickhouse, insertedRows, nil) }},
		{"lose the reply to a manifest", func() { r.cut(c.lake, mentions(pickLake("rename", "If-None-Match")), c.serving) }},
		{"lose the reply to a sender", func() { r.cut(c.door, mentions("Idempotency-Key"), nil) }},
	}
	faults = append(faults, r.removalFaults(c.batch, func() *harness.Server { return pick(append([]*harness.Server{c.batch, c.ingest[1]}, c.workers...)) })...)
	if *restarts {
		faults = append(faults, c.brokerFaults(r)...)
		for _, server := range servers() {
			faults = append(faults, fault{"kill and restart " + server, func() {
				c.stack.Run("down", "--kill", server)
				r.pause(5 * time.Second)
				c.stack.Run("up", server)
			}})
		}
	}
	return faults
}

func crash(s *harness.Server) {
	s.Kill()
	s.Start()
}

// provoke makes a request whose outcome does not matter, since a fault is about to hit it.
func provoke(s *harness.Server, path, body string) {
	_, _, _ = s.Request(http.MethodPost, path, http.Header{"Content-Type": {"application/json"}}, body)
}

func (r *run) crashDuring(s *harness.Server, path, body string) {
	go provoke(s, path, body)
	r.pause(time.Second)
	crash(s)
}

func (c *cluster) wipe(s *harness.Server) {
	s.Kill()
	require.NoError(c.t, os.RemoveAll(s.Data))
	s.Start()
}

// freeze wakes a worker only when others have done its work, so that it is a zombie.
func freeze(r *run, s *harness.Server) {
	r.awaitProgress()
	s.Signal(syscall.SIGSTOP)
	time.Sleep(groupTimeout)
	r.awaitProgress()
	s.Signal(syscall.SIGCONT)
}

// scale goes from two workers to three, or back.
func (c *cluster) scale(leaver int) {
	if len(c.workers) == 2 {
		c.workers = append(c.workers, c.start("speed"))
		return
	}
	c.workers[leaver].Stop()
	c.workers = slices.Delete(c.workers, leaver, leaver+1)
}

// cut loses the replies to writes until a connection has been cut. If flusher is
// given, it is asked to have the lake written meanwhile.
func (r *run) cut(p *harness.Proxy, match harness.IsWrite, flusher *harness.Server) {
	before := p.Cuts()
	p.LoseReplies(match)
	defer p.LoseReplies(nil)
	var flushed time.Time
	r.await("a write to cut", func() bool {
		if flusher != nil && time.Since(flushed) > 5*time.Second {
			flushed = time.Now()
			go provoke(flusher, "/v1/wait", "{}")
		}
		return p.Cuts() > before
	})
}

// delay has requests arrive after their senders have given up on them. It takes
// a few at a time, so that they are of different senders and steps.
func (r *run) delay(p *harness.Proxy, match harness.IsWrite, until func([]byte) func([]byte) bool) {
	for range 6 {
		delivered := p.DelayRequests(2, harness.Delay{Match: match, Until: until, Limit: 3 * time.Second})
		r.await("requests to delay", func() bool { return delivered() == 2 })
		r.pause(tick)
	}
}
