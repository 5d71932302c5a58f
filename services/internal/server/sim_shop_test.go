//go:build sim

package server

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/store"
	"github.com/tideline-data/tideline/models"
)

// In dws_days an order's row is replaced whenever it gets a payment, after two shuffles. Payments have
// no id, so nothing hides one that is stored twice.
func shopProject(t *testing.T, partitions int64) *plan.Project {
	project, err := models.LoadFS(fstest.MapFS{
		"tideline.yaml": {Data: fmt.Appendf(nil, `name: sim
batch: {schedule: "off"}
sources:
  ods_orders: {time: at, id: [id], partitions: %[1]d, columns: {at: timestamp, id: bigint}}
  ods_payments: {time: at, topic: payments, partitions: %[1]d, columns: {at: timestamp, id: bigint}}`, partitions)},
		"models/dws_days.sql": {Data: []byte(`WITH paid AS (SELECT id, count(*) AS n FROM ods_payments GROUP BY 1)
SELECT at::date AS day, count(*) AS orders, count(n) AS paid, sum(coalesce(n, 0)) AS payments FROM ods_orders LEFT JOIN paid USING (id) GROUP BY 1`)},
	})
	assert.NoError(t, err)
	return project
}

type totals struct{ Orders, Paid, Payments int }

type daily map[string]totals

const shopDays, topicPartitions = 3, 7

// shop is the clients: one sends, one reads and one publishes days.
type shop struct {
	*simulation
	dates []string // those with events, and the next

	mu       sync.Mutex
	payments []int // the order of each that has been offered
	orders   int   // those offered have the ids below this
}

func newShop(s *simulation) *shop {
	var dates []string
	for ago := shopDays + 1; ago > 0; ago-- {
		dates = append(dates, time.Now().UTC().AddDate(0, 0, -ago).Format(time.DateOnly))
	}
	return &shop{simulation: s, dates: dates}
}

func (s *shop) day(n int) string { return s.dates[n%shopDays] }

// open starts the clients. stop returns when all that was offered is acknowledged.
func (s *shop) open() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var clients sync.WaitGroup
	every := func(stream uint64, most time.Duration, step func(*rand.Rand)) {
		random := rand.New(rand.NewPCG(s.seed, stream))
		clients.Go(func() {
			for retry.Sleep(ctx, time.Duration(random.Int64N(int64(most)))) {
				step(random)
			}
		})
	}
	every(1, time.Second, s.send)
	var seen [len(s.processes)]daily
	every(2, 400*time.Millisecond, func(random *rand.Rand) {
		from := random.IntN(len(seen))
		if now := s.read(from, "merged"); now != nil {
			s.check(seen[from], now)
			seen[from] = now
		}
	})
	for stream := range uint64(2) {
		every(3+stream, 20*time.Second, func(random *rand.Rand) {
			s.request(random.Int(), http.MethodPost, "/v1/batch", "", s.days(random.IntN(shopDays), 1))
		})
	}
	every(5, 90*time.Second, s.removeStray)
	return func() { cancel(); clients.Wait() }
}

func (s *shop) days(first, n int) string {
	return fmt.Sprintf(`{"from": %q, "to": %q}`, s.day(first), s.dates[first+n])
}

// send offers new orders with a copy of an old one, or payments for orders that have been acknowledged.
func (s *shop) send(random *rand.Rand) {
	var body strings.Builder
	event := func(day, id int) { fmt.Fprintf(&body, `{"at": "%sT12:00:00Z", "id": %d}`+"\n", s.day(day), id) }
	source := "ods_orders"
	s.mu.Lock()
	if s.orders == 0 || random.IntN(2) == 0 {
		for range 1 + random.IntN(4) {
			event(s.orders, s.orders)
			s.orders++
		}
		copied := random.IntN(s.orders)
		event(copied, copied)
	} else {
		for range 1 + random.IntN(4) {
			source, s.payments = "ods_payments", append(s.payments, random.IntN(s.orders))
			event(random.IntN(shopDays), s.payments[len(s.payments)-1])
		}
	}
	key := fmt.Sprint(s.orders, " ", len(s.payments))
	s.mu.Unlock()
	if source == "ods_payments" && random.IntN(2) == 0 {
		s.produce(random, body.String())
		return
	}
	s.insist(random.Int(), "/v1/sources/"+source+"/events", key, body.String())
}

// removeStray sends a payment for no order, and deletes it. No total may show either.
func (s *shop) removeStray(random *rand.Rand) {
	id := -1 - random.Int64N(1<<50)
	s.insist(random.Int(), "/v1/sources/ods_payments/events", fmt.Sprint(id), fmt.Sprintf(`{"at": "%sT12:00:00Z", "id": %d}`, s.day(0), id))
	s.request(random.Int(), http.MethodPost, "/v1/sources/ods_payments/delete", "", fmt.Sprintf(`{"where": "id = %d"}`, id))
}

func (s *shop) produce(random *rand.Rand, lines string) {
	for line := range strings.Lines(lines) {
		to := store.Partition{Topic: "payments", Index: random.IntN(topicPartitions), Foreign: true}
		assert.NoError(s.t, s.real.Log.Append(context.Background(), store.Record{Partition: to, Value: []byte(line)}))
	}
}

func (s *shop) insist(to int, path, key, body string) {
	for deadline := time.Now().Add(10 * time.Minute); !s.t.Failed(); to++ {
		status, reply := s.request(to, http.MethodPost, path, key, body)
		if status == http.StatusOK {
			return
		}
		if time.Sleep(200 * time.Millisecond); status < http.StatusInternalServerError && status != http.StatusConflict || time.Now().After(deadline) {
			s.t.Errorf("seed %d: %s gives %d: %s", s.seed, path, status, reply)
		}
	}
}

// read returns nil if there is no answer.
func (s *shop) read(from int, layer string) daily {
	status, reply := s.request(from, http.MethodGet, "/v1/tables/dws_days?layer="+layer, "", "")
	if status == http.StatusServiceUnavailable {
		return nil
	}
	var answer struct {
		Rows []struct {
			Day string
			totals
		}
	}
	if err := json.Unmarshal([]byte(reply), &answer); err != nil || status != http.StatusOK {
		s.t.Errorf("seed %d: a query gives %d: %s", s.seed, status, reply)
		return nil
	}
	days := daily{}
	for _, row := range answer.Rows {
		days[row.Day] = row.totals
	}
	return days
}

// expected counts all that has been offered.
func (s *shop) expected() daily {
	s.mu.Lock()
	defer s.mu.Unlock()
	payments, days := map[int]int{}, daily{}
	for _, order := range s.payments {
		payments[order]++
	}
	for order := range s.orders {
		t := days[s.day(order)]
		days[s.day(order)] = totals{t.Orders + 1, t.Paid + min(payments[order], 1), t.Payments + payments[order]}
	}
	return days
}

// check fails if a total has fallen since a process's last answer, or is more than was offered.
func (s *shop) check(before, now daily) {
	below := func(a, b daily) bool {
		for day, t := range a {
			if t.Orders > b[day].Orders || t.Paid > b[day].Paid || t.Payments > b[day].Payments {
				return false
			}
		}
		return true
	}
	if most := s.expected(); !below(before, now) || !below(now, most) {
		s.t.Errorf("seed %d: the answer %v follows %v, and all events give %v", s.seed, now, before, most)
	}
}

// verify checks the corrections to what was published during the faults, and then batch alone.
func (s *shop) verify() {
	expected := s.expected()
	same := func(layer string) {
		s.insist(0, "/v1/wait", "", "{}")
		got := s.read(0, layer)
		for tries := 0; got == nil && tries < 600; tries++ {
			time.Sleep(time.Second)
			got = s.read(0, layer)
		}
		if !maps.Equal(expected, got) {
			s.t.Errorf("seed %d: layer %s ends with %v, and not %v", s.seed, layer, got, expected)
		}
	}
	same("merged")
	s.insist(0, "/v1/batch", "", s.days(0, shopDays))
	same("batch")
	same("merged")
}
