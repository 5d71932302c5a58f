//go:build !stack

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
)

func TestAnErasureFreesWhatADeleteHasLeft(t *testing.T) {
	t.Parallel()
	s, person := harness.Up(t, buyersProject()), uniqueValue()
	stockBuyers(s, person, "")
	s.Run("delete", "ods_orders", "--where", "id < 3", "--yes")
	require.NotEmpty(t, copiesOf(s, strings.ToUpper(person)))
	s.Run("erase", "buyer="+person, "--yes")
	s.Expect("dwd_after?select=id,previous&from=2026-03-05", "3 BOB")
	requireNoCopy(s, person, strings.ToUpper(person))
}

func TestOrdersThatStayLoseAnErasedRowOfADimension(t *testing.T) {
	t.Parallel()
	s, email := harness.Up(t, buyersProject()), uniqueValue()
	stockBuyers(s, "ann", "ann,"+email)
	require.Contains(t, s.Run("erase", "email="+email, "--yes"), "its models are replayed")
	require.NotContains(t, s.Run("query", "dwd_emails"), email)
	s.Expect("dwd_emails?select=id&layer=batch", "1", "2")
	requireNoCopy(s, email)
}

// eraseDuring sends events after the lake is rewritten. Speed is away till then, and so reads them before it takes the others back.
func eraseDuring(s *harness.Server, buyer string, events ...string) {
	restartAs := func(roles string) {
		s.Stop()
		s.Flags = []string{"--role", roles}
		s.Start()
	}
	restartAs("ingest,batch,serving")
	status, reply, err := s.Request(http.MethodPost, "/v1/erase", nil, `{"values": {"buyer": ["`+buyer+`"]}, "background": true}`)
	require.NoError(s.T, err)
	require.Less(s.T, status, 300, string(reply))
	s.Await("the lake to be rewritten", func() bool { return strings.Contains(s.Run("erasures"), "out of the models") })
	s.Send("ods_orders", events...)
	restartAs("ingest,speed,batch,serving")
	s.Run("wait")
}

func TestEventsThatComeDuringAnErasureCount(t *testing.T) {
	t.Parallel()
	s := harness.Up(t, buyersProject())
	stockBuyers(s, "ann", "")
	jobs := jobsOf(s)
	// A new order of hers, and copies of the erased ones: one hers, and one somebody else's.
	eraseDuring(s, "ann", orderAt(6, "01T10:40", "ann", 7), orderAt(2, "01T10:20", "ann", 5), orderAt(1, "01T10:00", "bob", 3))
	require.Equal(t, jobs, jobsOf(s))

	s.Send("ods_orders", orderAt(7, "01T11:00", "ann", 1), orderAt(6, "01T10:40", "ann", 99))
	s.Run("wait")
	s.Expect("dws_sessions?select=buyer,n&to=2026-03-02", "bob 1", "ann 3")
	s.Expect("dwd_first?select=buyer,id", "bob 1", "ann 2")
	s.Expect("dwd_largest?select=id,most&to=2026-03-02", "1 4", "2 7", "6 7", "7 7")
}

func TestAnEventDuringAnErasureKeepsNothingOfTheSnapshot(t *testing.T) {
	t.Parallel()
	s, email := harness.Up(t, buyersProject()), uniqueValue()
	stockBuyers(s, "ann", "ann,"+email)
	eraseDuring(s, "ann", orderAt(6, "05T10:40", "ann", 7))
	s.Expect("dws_sessions?select=buyer,n&from=2026-03-05", "bob 1", "ann 1")
	requireNoCopy(s, email)
}

func TestAnErasureReachesTheStateOfExpiredEvents(t *testing.T) {
	t.Parallel()
	s, person := harness.Up(t, harness.Files{
		"tideline.yaml": `batch: {schedule: "off"}
sources:
  ods_hits: {time: at, retention: 6d, columns: {at: timestamp, who: text}}
models:
  dwd_pairs: {retention: 2d}
`,
		"models/dwd_pairs.sql": "SELECT a.at, a.who FROM ods_hits a JOIN ods_hits b ON a.who = b.who AND b.at BETWEEN a.at AND a.at + INTERVAL '1 hour'",
	}), uniqueValue()
	for days, who := range map[int]string{25: person, 1: "bob"} {
		s.Send("ods_hits", fmt.Sprintf(`{"at": %q, "who": %q}`, time.Now().AddDate(0, 0, -days).Format(time.RFC3339), who))
	}
	s.Run("wait")
	s.Await("the old day to go", func() bool { return len(s.Query("ods_hits").Rows) == 1 })
	require.NotEmpty(t, copiesOf(s, person))
	s.Run("erase", "who="+person, "--yes")
	s.Expect("dwd_pairs?select=who", "bob")
	requireNoCopy(s, person)
}

// Bob's row of the 9th names the person until a publication moves one of them to another city.
func TestAnErasureReachesRowsThatASnapshotHasTakenBack(t *testing.T) {
	t.Parallel()
	for day, cities := range map[string]string{"2026-03-09": "bob,Rome\n%s,Oslo", "2026-03-01": "bob,Oslo\n%s,Rome"} {
		s, person := harness.Up(t, harness.Files{
			"tideline.yaml": strings.Replace(buyersProject()["tideline.yaml"], "email", "city", 1),
			"models/dwd_after.sql": `SELECT o.at, o.id, lag(upper(o.buyer)) OVER (PARTITION BY b.city ORDER BY o.at) AS previous
FROM ods_orders o LEFT JOIN dim_buyers b USING (buyer)`,
		}), uniqueValue()
		together := "buyer,city\nbob,Oslo\n" + person + ",Oslo"
		s.Load("dim_buyers", "buyers.csv", together, "--day", "2026-02-28")
		s.Send("ods_orders", orderAt(1, "01T10:00", person, 2), orderAt(3, "09T10:00", "bob", 2))
		s.Run("wait")
		s.Load("dim_buyers", "buyers.csv", together, "--day", "2026-03-02")
		s.Load("dim_buyers", "buyers.csv", "buyer,city\n"+fmt.Sprintf(cities, person), "--day", day)
		s.Run("batch", "--from", "2026-03-01", "--to", "2026-03-10")
		require.Contains(t, s.Run("query", "dwd_after", "--layer", "speed"), strings.ToUpper(person))
		s.Run("erase", "buyer="+person, "--yes")
		requireNoCopy(s, person, strings.ToUpper(person))
	}
}

func TestAnErasureReachesTheTopicsInTheEmbeddedLog(t *testing.T) {
	t.Parallel()
	s, person, email := upPublishing(t), uniqueValue(), uniqueValue()
	stockBuyers(s, person, person+","+email)
	s.Run("erase", "buyer="+person, "--yes")
	s.Expect("dws_days", "2026-03-03 bob", "2026-03-05 bob")
	requireNoCopy(s, person, strings.ToUpper(person), email)
}
