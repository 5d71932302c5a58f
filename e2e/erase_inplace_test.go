package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
	"github.com/tideline-data/tideline/internal/storage/residue"
)

// buyersProject has each kind of step that keeps only a summary, all by buyer, and one that puts a buyer in another's row.
func buyersProject() harness.Files {
	return harness.Files{
		"tideline.yaml": `batch: {schedule: "off"}
sources:
  ods_orders: {time: at, id: [id], partitions: 5, columns: {id: bigint, at: timestamp, buyer: text, amount: bigint}}
dimensions:
  dim_buyers: {key: buyer, lag: 0, columns: {buyer: text, email: text}}
`,
		"models/dws_sessions.sql": `SELECT window_start, buyer, count(*) AS n FROM session(ods_orders, at, INTERVAL '30 minutes', buyer) GROUP BY 1, 2`,
		"models/dwd_first.sql":    `SELECT at, buyer, id FROM (SELECT *, row_number() OVER (PARTITION BY buyer ORDER BY at, id) AS n FROM ods_orders) o WHERE n = 1`,
		"models/dwd_largest.sql": `SELECT o.at, o.id, m.most FROM ods_orders o
JOIN (SELECT buyer, max(amount) AS most FROM ods_orders GROUP BY 1) m USING (buyer)`,
		"models/dwd_after.sql":  `SELECT at, id, lag(upper(buyer)) OVER (PARTITION BY amount % 2 ORDER BY at, id) AS previous FROM ods_orders`,
		"models/dwd_emails.sql": `SELECT o.at, o.id, b.email FROM ods_orders o LEFT JOIN dim_buyers b USING (buyer)`,
	}
}

// jobsOf names the speed jobs of which a server has state.
func jobsOf(s *harness.Server) []string {
	jobs, err := filepath.Glob(filepath.Join(s.Data, "state", "*"))
	require.NoError(s.T, err)
	require.NotEmpty(s.T, jobs)
	return jobs
}

// stockBuyers leaves the person's name, in capitals, in a row of the 5th that a late order has since replaced.
func stockBuyers(s *harness.Server, person, snapshotRow string) {
	s.Load("dim_buyers", "buyers.csv", "buyer,email\nbob,bob@example.org\n"+snapshotRow, "--day", "2026-02-28")
	for _, events := range [][]string{
		{orderAt(1, "01T10:00", person, 10), orderAt(2, "01T10:20", person, 30), orderAt(3, "05T10:00", "bob", 2)},
		{orderAt(4, "03T10:00", "bob", 4)},
	} {
		s.Send("ods_orders", events...)
		s.Run("wait")
	}
	s.Run("batch", "--day", "2026-03-01")
}

func erasesInPlace(t *testing.T) {
	s, person, email := harness.Up(t, buyersProject()), uniqueValue(), uniqueValue()
	others := otherProcesses(s)
	stockBuyers(s, person, person+","+email)
	jobs := jobsOf(s)
	require.NotEmpty(t, copiesOf(s, strings.ToUpper(person)))

	s.Run("erase", "buyer="+person, "--yes")
	require.Equal(t, jobs, jobsOf(s))
	s.Send("ods_orders", orderAt(5, "03T10:10", "bob", 6))
	s.Run("wait")
	s.Expect("dws_sessions?select=buyer,n", "bob 2", "bob 1")
	s.Expect("dwd_first?select=buyer,id", "bob 4")
	s.Expect("dwd_largest?select=id,most", "4 6", "5 6", "3 6")
	s.Expect("dwd_after?select=id,previous&from=2026-03-05", "3 BOB")
	values := []string{person, strings.ToUpper(person), email}
	requireNoCopy(s, values...)
	for _, other := range others {
		for _, value := range values {
			require.Empty(t, residue.Find(t, other.Data, value))
		}
	}
}

// upPublishing serves buyersProject with topics. One more model groups by day, and so is replayed.
func upPublishing(t *testing.T) *harness.Server {
	files := buyersProject()
	s := harness.New(t, files)
	s.Write(harness.Files{
		"models/dws_buyers.sql": "SELECT buyer, sum(amount) AS total FROM ods_orders GROUP BY 1",
		"models/dws_days.sql":   "SELECT at::date AS day, max(buyer) AS last FROM ods_orders GROUP BY 1",
		"tideline.yaml": files["tideline.yaml"] + strings.ReplaceAll(`models:
  dws_buyers: {publish: NAME_buyers}
  dws_days: {publish: NAME_days}
  dwd_after: {publish: {topic: NAME_after, key: [id]}}
  dwd_emails: {publish: {topic: NAME_emails, key: [id]}}
`, "NAME", s.Name),
	})
	s.Start()
	return s
}
