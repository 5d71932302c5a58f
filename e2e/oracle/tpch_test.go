//go:build duckdb

package oracle

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
)

var scaleFactor = flag.Float64("scale", 0.01, "TPC-H's scale factor")

// onlyAdHoc is the query that keeps customers without an order, which belong to no day.
const onlyAdHoc = 13

// tpch gives DuckDB the rows of its TPC-H extension, and returns that one's queries.
// Orders and their lines are recorded over three days.
func tpch(t *testing.T, db *duck) (queries []string) {
	folder, err := exec.Command(os.Getenv("DUCKDB_PYTHON"), "-c", "import duckdb_extension_tpch as e; print(e.__path__[0], end='')").CombinedOutput()
	require.NoError(t, err, "%s", folder)
	extension, err := filepath.Glob(string(folder) + "/extensions/*/tpch.duckdb_extension")
	require.NoError(t, err)
	require.Len(t, extension, 1)
	db.runf(`LOAD %s; CALL dbgen(sf = %v); SET TimeZone = 'UTC';
CREATE MACRO recorded(key, line) AS TIMESTAMPTZ '2025-06-01 00:00:00Z' + to_seconds(key * 7 %% 250000 + line * 1000);
CREATE OR REPLACE TABLE orders AS SELECT recorded(o_orderkey, 0) AS recorded_at, * FROM orders;
CREATE OR REPLACE TABLE lineitem AS SELECT recorded(l_orderkey, l_linenumber) AS recorded_at, * FROM lineitem`, quote(extension[0]), *scaleFactor)
	for _, row := range db.run("SELECT query FROM tpch_queries() ORDER BY query_nr").Rows {
		// Tideline would name this column of q18 sum.
		queries = append(queries, strings.Replace(*row[0], "sum(l_quantity)\nFROM\n    customer", "sum(l_quantity) AS quantity\nFROM\n    customer", 1))
	}
	require.Len(t, queries, 22)
	return queries
}

func TestTPCH(t *testing.T) {
	t.Parallel()
	config, err := os.ReadFile("testdata/tpch/tideline.yaml")
	require.NoError(t, err)
	db, files := openDuck(t), harness.Files{"tideline.yaml": string(config)}
	queries := tpch(t, db)
	for i, sql := range queries {
		if i+1 != onlyAdHoc {
			files[fmt.Sprintf("models/ads_q%d.sql", i+1)] = sql
		}
	}
	s := harness.Up(t, files)
	for _, name := range []string{"region", "nation", "supplier", "customer", "part", "partsupp", "orders", "lineitem"} {
		file := filepath.Join(t.TempDir(), "rows.csv")
		db.runf("COPY %s TO %s", name, quote(file))
		load := []string{"load", name, file, "--strict"}
		if name != "orders" && name != "lineitem" {
			load = append(load, "--day", "2025-06-01")
		}
		s.Run(load...)
	}
	s.Run("wait")
	s.Run("batch", "--from", "2025-06-01", "--to", "2025-06-05")
	for i, sql := range queries {
		model := question{table: fmt.Sprint("ads_q", i+1), sql: sql}
		for _, layer := range []string{"speed", "batch"} {
			if i+1 != onlyAdHoc {
				difference, _ := model.ask(s, db, layer)
				assert.Empty(t, difference, "%s in %s", model.table, layer)
			}
		}
		began := time.Now()
		difference, rows := question{adHoc: sql, sql: sql}.ask(s, db, "merged")
		assert.Empty(t, difference, "q%d ad hoc", i+1)
		assert.Positive(t, rows, "the tables must give q%d something to do", i+1)
		t.Logf("q%d: %d rows, ad hoc and in DuckDB in %v", i+1, rows, time.Since(began).Round(time.Millisecond))
	}
}
