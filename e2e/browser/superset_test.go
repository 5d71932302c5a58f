//go:build browser && superset

package browser

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
)

// startSuperset runs the program at $SUPERSET, with a new store and the user admin, and returns its URL.
func startSuperset(t *testing.T) string {
	home := t.TempDir()
	config := filepath.Join(home, "superset_config.py")
	require.NoError(t, os.WriteFile(config, []byte("SECRET_KEY = 'only-for-this-test'\nWTF_CSRF_ENABLED = False\nTALISMAN_ENABLED = False\n"), 0o600))
	superset := func(args string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), os.Getenv("SUPERSET"), strings.Fields(args)...)
		command.Env = append(os.Environ(), "SUPERSET_HOME="+home, "SUPERSET_CONFIG_PATH="+config, "FLASK_APP=superset", "SCARF_ANALYTICS=false")
		return command
	}
	for _, args := range []string{"db upgrade", "fab create-admin --username admin --password admin --firstname A --lastname B --email a@example.org", "init"} {
		output, err := superset(args).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	address := harness.FreeAddress(t)
	host, port, err := net.SplitHostPort(address)
	require.NoError(t, err)
	server := superset("run --with-threads -h " + host + " -p " + port)
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // the test's context has killed it
	require.Eventually(t, func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		return err == nil && conn.Close() == nil
	}, 3*time.Minute, time.Second)
	return "http://" + address
}

// call makes a request from the page, with its session, and returns the reply if that is a success.
func (b *tab) call(method, path, body string) string {
	b.t.Helper()
	return run(b, chromedp.Evaluate[string](fmt.Sprintf(`{
		const request = new XMLHttpRequest(), body = %q;
		request.open(%q, %q, false);
		request.setRequestHeader("Content-Type", body.startsWith("{") ? "application/json" : "application/x-www-form-urlencoded");
		request.send(body);
		if (request.status >= 300) throw new Error(request.responseText);
		request.responseText;
	}`, body, method, path)))
}

func TestSupersetDrawsAnExactRollUp(t *testing.T) {
	s, address := harness.New(t, harness.Files{
		"tideline.yaml":        "sources: {ods_orders: {time: at, columns: {at: timestamp, city: text, buyer: text}}}",
		"models/dws_sales.sql": "SELECT at::date AS day, city, count(DISTINCT buyer) AS buyers FROM ods_orders GROUP BY 1, 2",
	}), harness.FreeAddress(t)
	s.Flags = []string{"--pg-listen", address}
	s.Start()
	s.Send("ods_orders", `{"at": "2026-03-01", "city": "Oslo", "buyer": "ann"}`, `{"at": "2026-03-01", "city": "Oslo", "buyer": "bob"}`,
		`{"at": "2026-03-02", "city": "Oslo", "buyer": "ann"}`, `{"at": "2026-03-02", "city": "Rome", "buyer": "cy"}`)
	s.Run("wait")

	url, b := startSuperset(t), newTab(t, s, "") // what Superset's pages log is not ours to mend
	run(b, chromedp.Navigate(url+"/health"))
	b.call("POST", "/login/", "username=admin&password=admin")
	b.call("POST", "/api/v1/database/", `{"database_name": "shop", "sqlalchemy_uri": "postgresql://analyst@`+address+`/shop"}`)
	require.Contains(t, b.call("GET", "/api/v1/database/1/tables/?q=(schema_name:public)", ""), `"dws_sales"`)
	b.call("POST", "/api/v1/dataset/", `{"database": 1, "schema": "public", "table_name": "dws_sales"}`)
	form := `{"viz_type": "table", "datasource": "1__table", "query_mode": "aggregate", "groupby": ["city"], "order_desc": true,
		"metrics": [{"expressionType": "SQL", "sqlExpression": "measure(buyers)", "label": "people"}]}`
	b.call("POST", "/api/v1/chart/", fmt.Sprintf(`{"slice_name": "Buyers", "viz_type": "table", "datasource_id": 1, "datasource_type": "table", "params": %q}`, form))
	run(b, chromedp.Navigate(url+"/explore/?slice_id=1&standalone=1"))
	b.sees(".chart-container tbody", "«Oslo 2 Rome 1»")
}
