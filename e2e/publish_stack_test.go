//go:build stack

package e2e

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
	"github.com/tideline-data/tideline/internal/storage/testenv"
)

func TestRowsThatATopicRefusesStopNoModel(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Files{
		"models/dwd_small.sql":     "SELECT at, note FROM ods_notes",
		"models/dwd_compacted.sql": "SELECT at FROM ods_notes",
		"models/dws_count.sql":     "SELECT count(*) AS n FROM ods_notes",
	})
	small, compacted := s.Name+"_small", s.Name+"_compacted"
	s.Write(harness.Files{"tideline.yaml": fmt.Sprintf(`batch: {schedule: "off"}
sources:
  ods_notes: {time: at, columns: {at: timestamp, note: text}}
models:
  dwd_small: {publish: %s}
  dwd_compacted: {publish: %s}
`, small, compacted)})
	admin, err := sarama.NewClusterAdmin(strings.Split(os.Getenv("TIDELINE_KAFKA"), ","), sarama.NewConfig())
	require.NoError(t, err)
	defer func() { require.NoError(t, admin.Close()) }()
	for topic, policy := range map[string]string{small: "delete", compacted: "compact"} {
		settings := map[string]*string{"cleanup.policy": &policy, "max.message.bytes": new("1048588")}
		require.NoError(t, admin.CreateTopic(topic, &sarama.TopicDetail{NumPartitions: 1, ReplicationFactor: 1, ConfigEntries: settings}, false))
	}
	s.Start()
	note := func(text string) string { return fmt.Sprintf(`{"at": "2026-03-01T10:00:00Z", "note": %q}`, text) }
	s.Send("ods_notes", note("first"), note(strings.Repeat("x", 1_100_000)), note("last"))
	s.Run("wait")
	s.Expect("dws_count", "3")
	require.Len(t, s.Query("dwd_small").Rows, 3)
	status := s.Run("status")
	require.Regexp(t, `dwd_small.*not published.*max\.message\.bytes`, status)
	require.Regexp(t, `dwd_compacted.*not published.*compacted`, status)
}

func TestAnErasureLeavesEachKeyedTopicWithItsTablesRows(t *testing.T) {
	t.Parallel()
	s := upPublishing(t)
	stockBuyers(s, "cy", "cy,cy@example.org")
	log := kafkaOf(t, s)
	held := func(topic string) []string {
		return slices.Collect(maps.Values(testenv.Applied(testenv.Messages(t, log, s.Name+"_"+topic))))
	}
	require.Contains(t, held("buyers"), `{"buyer":"cy","total":40}`)

	require.Contains(t, s.Run("erase", "buyer=cy", "--yes"), "your topic "+s.Name+"_buyers until it is compacted")
	const third, fifth = `{"at":"2026-03-03T10:00:00Z","id":4,`, `{"at":"2026-03-05T10:00:00Z","id":3,`
	for topic, want := range map[string][]string{
		"buyers": {`{"buyer":"bob","total":6}`},
		"days":   {`{"day":"2026-03-03","last":"bob"}`, `{"day":"2026-03-05","last":"bob"}`},
		"after":  {third + `"previous":null}`, fifth + `"previous":"BOB"}`},
		"emails": {third + `"email":"bob@example.org"}`, fifth + `"email":"bob@example.org"}`},
	} {
		require.ElementsMatch(t, want, held(topic), topic)
	}
}
