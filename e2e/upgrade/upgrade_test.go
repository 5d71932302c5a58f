//go:build upgrade

// Package upgrade starts the program on what the last release has stored. It runs
// on the embedded stores, and with the build tag stack on the real servers.
package upgrade

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
	"github.com/tideline-data/tideline/infra"
	"github.com/tideline-data/tideline/internal/storage/store"
	"github.com/tideline-data/tideline/internal/storage/testenv"
)

var release = flag.String("release", "", "the last release's binary, which make test-upgrade builds")

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// clicks has a visit on a day that gets published, a page that is no number, and two visits that stay open.
const clicks = `at,member,page
2026-03-01T10:00:00Z,ann,1
2026-03-01T10:20:00Z,ann,2
2026-03-03T10:00:00Z,ann,1
2026-03-03T10:01:00Z,bob,1
2026-03-03T10:02:00Z,bob,basket
`

// scene is one project's way through an upgrade.
type scene struct {
	*harness.Server
	shop
	// waiting is the first of ten orders that the release has seen without a payment.
	waiting int
	// inDoubt is the orders that were on their way when it was killed.
	inDoubt []string
}

func TestAStartOnTheDataOfTheLastRelease(t *testing.T) {
	require.NotEmpty(t, *release, "run make test-upgrade")
	s := &scene{Server: harness.New(t, models), shop: shop{tickets: map[int]ticket{}}}
	s.Binary = *release
	s.configure(s.Name+"_paid", "bigint")
	s.Start()
	s.fill()
	settled, rejects := s.settledAnswers(), s.rejects()
	require.Contains(t, rejects, "basket")
	s.killMidStream()

	s.Binary = ""
	refusal := harness.Command(t, s.Env, s.UpArgs()...)
	require.Equal(t, 1, refusal.Status)
	require.Regexp(t, `(?s)dwd_paid.*key`, refusal.Stderr)
	keyed := fmt.Sprintf("{topic: %s_paid, key: [order_id]}", s.Name)
	s.configure(keyed, "bigint")

	// Without speed nothing is rebuilt, so these are the release's rows.
	s.Flags = []string{"--role", "ingest,serving,batch"}
	s.Start()
	require.Equal(t, settled, s.settledAnswers())
	require.Equal(t, rejects, s.rejects())
	early := s.Try("batch", "--day", "2026-03-01")
	require.Equal(t, settled, s.settledAnswers())
	require.Contains(t, early.Stderr, "earlier release")
	s.Stop()

	s.Flags = nil
	s.Start()
	s.Run("batch", "--day", "2026-03-01")
	s.Send("ods_orders", s.inDoubt...)
	s.sendLateClick()
	s.Run("wait")
	s.expect("2026-03-01", "2026-03-03") // speed looks two days back for a snapshot
	s.Expect("dws_visits?select=member,clicks", "ann 2", "ann 1", "bob 1", "eve 1")
	s.expectPublished("2026-03-01", "2026-03-02")

	s.Send("ods_payments", s.pay(s.waiting, s.waiting+10)...)
	s.Send("ods_orders", s.order(6, march(3, 11))...)
	s.sendChanges(s.change(15, 25, "reopened", 3), s.change(25, 28, "", 0))
	require.Contains(t, s.Load("ods_clicks", "clicks.csv", clicks+"2026-03-03T10:25:00Z,ann,3\n"), "1 accepted, 4 already loaded")
	s.Run("wait")
	s.Kill()
	s.configure(keyed, "text")
	s.Start()
	s.Run("rejects", "--retry")
	require.NotContains(t, s.rejects(), "basket")
	s.Run("wait")
	s.expect("2026-03-01", "2026-03-03")
	s.Expect("dws_visits?select=member,clicks", "ann 2", "ann 2", "bob 2", "eve 1")

	s.Run("batch", "--from", "2026-03-01", "--to", "2026-03-04")
	s.expect("2026-03-01")
	s.Run("reconcile", "--day", "2026-03-03")
	require.Len(t, s.Query("ods_echoes").Rows, len(s.orders), "a source without an id goes on where the release left its topic")
	s.removeClicks()
	require.NotContains(t, s.Log(), "ERROR")
	s.Stop()
	s.expectTopics()
}

// removeClicks takes out rows that the release stored, which belong to no load.
func (s *scene) removeClicks() {
	require.Equal(s.T, "n,loaded\n4,1\n", s.Run("sql", "--format", "csv", "SELECT count(_ingested_at) AS n, count(_load) AS loaded FROM ods_clicks WHERE member = 'ann'"))
	s.Run("delete", "ods_clicks", "--where", "member = 'ann' AND _load IS NULL", "--yes")
	s.Expect("dws_visits?select=member,clicks", "ann 1", "bob 2", "eve 1")
}

func (s *scene) configure(publishPaid, pageType string) {
	s.Write(harness.Files{"tideline.yaml": fmt.Sprintf(settings, s.Name, publishPaid, pageType)})
}

func (s *scene) sendChanges(messages ...[]string) {
	s.Send("ods_tickets", slices.Concat(messages...)...)
	s.Send("ods_desk_tickets", slices.Concat(messages...)...)
}

// fill publishes the first two days, and leaves sessions open and join rows waiting on the third.
func (s *scene) fill() {
	s.snapshot("2026-02-01", "iron")
	s.Send("ods_orders", slices.Concat(s.order(20, march(1, 10)), s.order(20, march(2, 10)))...)
	s.Send("ods_payments", s.pay(10, 35)...)
	s.sendChanges(s.change(0, 40, "open", 0), s.change(0, 20, "closed", 0), s.change(5, 10, "", 0), s.change(18, 30, "passed on", 1))
	s.Load("ods_clicks", "clicks.csv", clicks)
	s.Run("wait") // for the orders to reach their topic, and so ods_echoes
	s.Run("advance", "2026-03-03T09:00:00Z")
	s.Run("wait")
	s.snapshot("2026-03-01", "gold")
	s.snapshot("2026-03-02", "iron")
	s.Run("batch", "--from", "2026-03-01", "--to", "2026-03-03")

	s.waiting = len(s.orders)
	s.Send("ods_orders", s.order(10, march(3, 10))...)
	s.sendLateClick()
	s.Run("wait")
	s.Expect("dws_visits?from=2026-03-03")
	s.Expect("dwd_paid?from=2026-03-03")
}

// sendLateClick sends an event that the release's speed layer drops, and always under one key.
func (s *scene) sendLateClick() {
	header, click := http.Header{"Idempotency-Key": {"eve"}}, `{"at": "2026-03-03T01:00:00Z", "member": "eve", "page": 1}`
	status, reply, err := s.Request(http.MethodPost, "/v1/sources/ods_clicks/events", header, click)
	require.NoError(s.T, err)
	require.Equal(s.T, http.StatusOK, status, "%s", reply)
}

func (s *scene) snapshot(day, annsTier string) {
	s.Load("dim_members", "members.csv", "member,tier\nann,"+annsTier+"\n", "--day", day)
}

// settledAnswers gives the days that no later event touches.
func (s *scene) settledAnswers() map[string][]string {
	answers := map[string][]string{}
	for file := range models {
		table := strings.TrimSuffix(strings.TrimPrefix(file, "models/"), ".sql")
		for _, layer := range []string{"merged", "batch", "speed"} {
			query := table + "?to=2026-03-03&layer=" + layer
			answers[query] = s.Query(query).Lines()
		}
		require.NotEmpty(s.T, answers[table+"?to=2026-03-03&layer=batch"], table)
	}
	return answers
}

func (s *scene) rejects() string {
	status, reply, err := s.Request(http.MethodGet, "/v1/rejects?source=ods_clicks", nil, "")
	require.NoError(s.T, err)
	require.Equal(s.T, http.StatusOK, status, "%s", reply)
	return string(reply)
}

// killMidStream kills the server under a stream of orders, once some of them can be queried.
func (s *scene) killMidStream() {
	before := len(s.orders)
	var sending sync.WaitGroup
	sending.Go(func() {
		for accepted := true; accepted && len(s.orders) < 5000; time.Sleep(10 * time.Millisecond) {
			s.inDoubt = s.order(10, march(3, 10))
			status, _, err := s.Request(http.MethodPost, "/v1/sources/ods_orders/events", nil, strings.Join(s.inDoubt, "\n"))
			accepted = err == nil && status == http.StatusOK
		}
	})
	defer sending.Wait()
	defer s.Kill()
	s.Await("the stream to show", func() bool { return len(s.Query("dwd_orders").Rows) > before })
}

func (s *scene) expect(goldDays ...string) {
	s.T.Helper()
	for table, lines := range s.totals(goldDays...) {
		s.Expect(table, lines...)
	}
	var open []string
	for id, t := range s.tickets {
		open = append(open, fmt.Sprint(id, " ", t.state))
	}
	s.Expect("ods_desk_tickets?select=ticket_id,state", open...)
}

// expectPublished requires batch's rows of each model on some days.
func (s *scene) expectPublished(days ...string) {
	for table, lines := range s.totals("2026-03-01") {
		s.Expect(table+"?layer=batch", slices.DeleteFunc(lines, func(line string) bool { return !slices.Contains(days, strings.Fields(line)[0]) })...)
	}
}

// expectTopics requires each row once in the topics without keys, and each order's last row under its key in the other.
func (s *scene) expectTopics() {
	options := infra.Options{Project: s.Name, Data: s.Data}
	if len(s.Env) > 0 {
		options.Kafka, options.Data = os.Getenv("TIDELINE_KAFKA"), s.T.TempDir()
	}
	stores, err := infra.Open(s.T.Context(), options)
	require.NoError(s.T, err)
	defer func() { require.NoError(s.T, stores.Close()) }()

	copies, matches, payments := map[int]int{}, map[int][]int{}, map[int]int{}
	s.readTopic(stores.Log, "orders", func(_ bool, m message) { copies[m.Order]++ })
	s.readTopic(stores.Log, "matched", func(_ bool, m message) { matches[m.Order] = append(matches[m.Order], m.Payment) })
	s.readTopic(stores.Log, "paid", func(keyed bool, m message) {
		if keyed {
			payments[m.Order] = m.Payment
		}
	})
	require.Len(s.T, payments, len(s.orders))
	for id, o := range s.orders {
		require.Equal(s.T, 1, copies[id], "copies of order %d of %d", id, len(s.orders))
		if o.paid {
			require.Equal(s.T, paymentOf(id), payments[id], "order %d", id)
			require.Equal(s.T, []int{paymentOf(id)}, matches[id], "order %d", id)
		} else {
			require.Empty(s.T, matches[id], "order %d", id)
			require.Zero(s.T, payments[id], "order %d", id)
		}
	}
}

type message struct {
	Order   int `json:"order_id"`
	Payment int `json:"payment_id"`
}

func (s *scene) readTopic(log store.Log, name string, visit func(keyed bool, m message)) {
	for _, r := range testenv.Messages(s.T, log, s.Name+"_"+name) {
		if r.Value != nil {
			var m message
			require.NoError(s.T, json.Unmarshal(r.Value, &m))
			visit(r.Key != nil, m)
		}
	}
}
