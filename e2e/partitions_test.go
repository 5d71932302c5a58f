package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
)

func partitionedProject(partitions int) harness.Files {
	return harness.Files{
		"tideline.yaml": fmt.Sprintf(`batch: {schedule: "off"}
sources:
  ods_orders: {time: at, id: [id], partitions: %[1]d, columns: {at: timestamp, id: bigint}}
  ods_payments: {time: at, key: id, partitions: %[1]d, columns: {at: timestamp, id: bigint}}
  ods_parcels: {time: at, id: [id], format: debezium, partitions: %[1]d, columns: {at: timestamp, id: bigint, status: text}}`, partitions),
		"models/dws_paid.sql":    "SELECT count(*) AS orders, count(p.id) AS paid FROM ods_orders o LEFT JOIN ods_payments p USING (id)",
		"models/dws_parcels.sql": "SELECT status, count(*) AS n FROM ods_parcels GROUP BY 1",
	}
}

func TestPartitionsAreRaisedWithNoEventDoubled(t *testing.T) {
	t.Parallel()
	s := harness.New(t, partitionedProject(2))
	lake := t.TempDir()
	s.Flags = []string{"--lake", lake}
	s.Start()
	send := func(source, pattern string, from, to int) {
		var events []string
		for id := from; id < to; id++ {
			events = append(events, fmt.Sprintf(pattern, id))
		}
		s.Send(source, events...)
		s.Run("wait")
	}
	const event = `{"at": "2026-03-01", "id": %d}`
	parcel := func(position int, status string) string {
		return fmt.Sprintf(`{"op": "u", "source": {"lsn": %d}, "after": {"at": "2026-03-01", "id": %%d, "status": %q}}`, position, status)
	}
	send("ods_orders", event, 0, 40)
	send("ods_payments", event, 0, 10)
	send("ods_parcels", parcel(1, "sent"), 0, 40)
	s.Run("batch", "--day", "2026-03-01")
	s.Run("delete", "ods_orders", "--where", "id = 39", "--yes")

	s.Write(partitionedProject(5))
	require.Equal(t, "rebuild  dws_paid\nrebuild  dws_parcels\n", s.Run("check", "--plan", "--project", s.Project))
	s.Stop()
	s.Start()
	s.Expect("dws_paid", "39 10")
	s.Run("wait")
	s.Await("the new partitions take events", func() bool {
		send("ods_parcels", parcel(2, "delivered"), 0, 30)
		files, err := filepath.Glob(filepath.Join(lake, s.Name, "ods_parcels", "dt=*", "p4-*.parquet"))
		require.NoError(t, err)
		return len(files) > 0
	})
	send("ods_orders", event, 40, 50)
	send("ods_orders", event, 0, 39) // copies
	send("ods_payments", event, 10, 45)
	check := func(layer string) {
		s.Expect("dws_paid?layer="+layer, "49 44")
		s.Expect("dws_parcels?layer="+layer, "delivered 30", "sent 10")
	}
	check("merged")
	require.Len(t, s.Query("ods_parcels").Rows, 40)
	s.Run("batch", "--day", "2026-03-01")
	check("batch")
	s.Run("reconcile", "--day", "2026-03-01")
	s.Run("delete", "ods_payments", "--where", "id >= 20", "--yes")
	s.Expect("dws_paid", "49 20")

	s.Stop()
	s.Write(partitionedProject(2))
	require.Contains(t, harness.Command(t, s.Env, s.UpArgs()...).Stderr, "can only be raised")
}

// A model that lacks its snapshot keeps the old job answering, which does not read the new partitions.
func TestADayThatIsPublishedDuringARaiseStaysLive(t *testing.T) {
	t.Parallel()
	s := harness.Up(t, partitionedProject(2))
	order := func(id int) { s.Send("ods_orders", fmt.Sprintf(`{"at": "2026-03-01", "id": %d}`, id)) }
	order(1)
	s.Run("wait")
	raised := partitionedProject(3)
	raised["tideline.yaml"] += "\ndimensions:\n  dim_notes: {key: id, columns: {id: bigint, note: text}}"
	raised["models/dws_parcels.sql"] = "SELECT note, count(*) AS n FROM ods_parcels JOIN dim_notes USING (id) GROUP BY 1"
	s.Write(raised)
	s.Stop()
	s.Start()
	s.Run("advance", "2026-03-02")
	s.Run("batch", "--day", "2026-03-01")
	order(2)
	s.Await("the second order", func() bool { return slices.Equal(s.Query("dws_paid?layer=speed").Lines(), []string{"2 0"}) })
	s.Expect("dws_paid", "2 0")
}
