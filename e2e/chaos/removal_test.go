//go:build chaos

package chaos

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/models/examples/traffic"
)

// strays is the size of a file of payments that were made before their orders. They change
// dws_balance, and no count that is watched but that of dws_strays, which has one such file at all times.
const strays = 50

// strayFile writes some for the newest orders, with a method and new ids.
func (r *run) strayFile(method string) (path string, events []event) {
	orders := r.load.read(r.load.acknowledged)[traffic.Orders]
	var text []byte
	for i := range strays {
		r.lastStray++
		line := fmt.Appendf(nil, `{"payment_id":%d,"order_id":%d,"paid_at":%d,"amount":1.00,"method":%q}`+"\n",
			r.lastStray, orders[max(0, len(orders)-1-i)].Order, (r.load.zone.Start(r.load.first)+calendar.Hour)/1000, method)
		e, err := parseEvent(line)
		require.NoError(r.t, err)
		text, events = append(text, line...), append(events, e)
	}
	path = filepath.Join(r.t.TempDir(), "strays.jsonl")
	require.NoError(r.t, os.WriteFile(path, text, 0o600))
	return path, events
}

// addStrays loads the file that is always there, and waits for it to show.
func (r *run) addStrays(c *count) {
	var path string
	path, r.strays = r.strayFile("stray")
	r.front.Run("load", traffic.Payments, path)
	r.await("the stray payments", func() bool { return c.seen.Load() == strays })
}

// newestLoad returns the id of the last load of payments that is in place.
func (r *run) newestLoad() string {
	var list struct{ Loads []struct{ ID string } }
	r.await("the list of loads", func() bool {
		return json.Unmarshal([]byte(r.front.Try("loads", traffic.Payments, "--json").Stdout), &list) == nil
	})
	return list.Loads[len(list.Loads)-1].ID
}

// removalFaults have s make a removal, while the process that victim chooses is killed.
func (r *run) removalFaults(s *harness.Server, victim func() *harness.Server) []fault {
	remove := func(args ...string) {
		args = append(args, "--yes")
		var first sync.WaitGroup
		first.Go(func() { s.Try(args...) })
		r.pause(4 * time.Second)
		crash(victim())
		first.Wait()
		r.await("tideline "+args[0], func() bool {
			result := s.Try(args...)
			return result.Status == 0 || strings.Contains(result.Stderr, " already")
		})
		r.await("the removal to end", func() bool { return s.Try("wait").Status == 0 })
	}
	junk := func() string {
		path, _ := r.strayFile("junk")
		s.Run("load", traffic.Payments, path)
		return r.newestLoad()
	}
	standing := r.newestLoad()
	return []fault{
		{"kill during an unload", func() { remove("unload", junk()) }},
		{"kill during a delete", func() { junk(); remove("delete", traffic.Payments, "--where", "method = 'junk'") }},
		{"kill during an erasure", func() { junk(); remove("erase", "method=junk") }},
		{"kill during a replacement", func() {
			var path string
			path, r.strays = r.strayFile("stray")
			remove("load", traffic.Payments, path, "--replace", standing)
			standing = r.newestLoad()
		}},
	}
}
