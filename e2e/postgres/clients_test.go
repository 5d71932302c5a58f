//go:build clients

package postgres

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
)

func output(t *testing.T, program string, args ...string) string {
	t.Helper()
	var problems strings.Builder
	command := exec.CommandContext(t.Context(), program, args...)
	command.Stderr = &problems
	out, err := command.Output()
	require.NoError(t, err, "%s%s", out, &problems)
	return string(out)
}

func TestPsql(t *testing.T) {
	t.Parallel()
	url := openShop(t).url(password)
	psql := func(command string) string {
		return output(t, "psql", "-XAt", "-v", "ON_ERROR_STOP=1", "-c", command, url)
	}
	require.Regexp(t, `^public\|dwd_orders\|table\|.*\npublic\|dws_sales\|table\|.*\npublic\|ods_orders\|table\|.*\n$`, psql(`\dt`))
	require.Contains(t, psql(`\dt+ dws*`), "Sales by day and city")
	require.Equal(t, "day|date|||\ncity|text|||\nbuyers|bigint|||\ngmv|numeric(38,2)|||\n", psql(`\d dws_sales`))
	require.Equal(t, "Oslo|2\nRome|1\n", psql("SELECT city, measure(buyers) FROM dws_sales GROUP BY 1 ORDER BY 1"))
}

func TestTheRecipeForABITool(t *testing.T) {
	t.Parallel()
	harness.RunPage(t, harness.Recipes(t, "../../docs/recipes.md")["A BI tool"])
}

func TestPython(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	require.Equal(t, `psycopg [('Oslo', 2, Decimal('13.25'))] [('Oslo', 2, Decimal('13.25'))]
cursor [(['new', 'a b'],)]
tables ['dwd_orders', 'dws_sales', 'ods_orders'] Sales by day and city
columns ['day DATE', 'city TEXT', 'buyers BIGINT', 'gmv NUMERIC(38, 2)']
pandas [['Oslo', 2], ['Rome', 1]] 4
parquet [('Oslo', datetime.date(2026, 3, 1), Decimal('11.25'), 2), ('Oslo', datetime.date(2026, 3, 2), Decimal('2.00'), 1)]
`, output(t, os.Getenv("CLIENTS_PYTHON"), "testdata/clients.py", s.url(password), s.URL(), password))
}

func TestJDBC(t *testing.T) {
	t.Parallel()
	require.Equal(t, `dwd_orders null
dws_sales Sales by day and city
ods_orders null
day date
city text
buyers int8
gmv numeric
keys false
`+strings.Repeat("2 13.25\n", 7), output(t, "java", "-cp", os.Getenv("JDBC_JAR"), "testdata/Jdbc.java", "jdbc:postgresql://"+openShop(t).address+"/shop", password))
}
