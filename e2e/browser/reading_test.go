//go:build browser

package browser

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
)

// withPanels starts a server that has a second dashboard, "more", and a model of whole days.
func withPanels(t *testing.T, panels ...string) *harness.Server {
	files := maps.Clone(project)
	files["models/dws_day.sql"] = "SELECT date_trunc('day', placed) AS day, count(*) AS orders, sum(amount) AS gmv FROM dwd_orders GROUP BY 1"
	files["models/ads_top.sql"] = "SELECT rank() OVER (ORDER BY sum(gmv) DESC) AS place, city, sum(gmv) AS gmv, sum(orders) AS orders FROM dws_sales GROUP BY 2 ORDER BY 1"
	files["dashboards/more.yaml"] = "panels:\n  - " + strings.Join(panels, "\n  - ") + "\n"
	return harness.Up(t, files)
}

func TestPanelsSayWhatTheyShow(t *testing.T) {
	s := addHistory(withPanels(t,
		"{type: line, title: Compared, table: dws_sales, measure: gmv, compare: 1d}",
		"{type: number, title: Days, table: dws_day, measure: gmv}",
		"{type: table, title: Cut, table: dwd_orders, columns: [id], limit: 2}",
		"{type: table, title: Mixed, table: dws_day, columns: [orders, gmv], prefix: $, to: 2020-03-02}"))
	b := newTab(t, s)
	b.open("dashboards/more")
	b.sees(card("Cut")+" tbody", "«9007199254740993 3»")
	b.sees(card("Cut"), "newest 2 rows; more in Explore")
	b.sees(card("Mixed")+" tbody", "«3 $180.00»")

	sendNow(s) // so that all time spans years
	b.sees(card("Compared"), "not compared")
	b.chartSays(card("Compared"), "Chart of gmv")
	b.open("dashboards/more?from=2020-03-02+18:00&to=2020-03-02+20:00")
	b.sees(card("Days")+" .figure", "«207.50»")
	b.sees(card("Days")+" .notes", "all of ")
}

func TestAFilterTakesSeveralValuesAndNull(t *testing.T) {
	s := withHistory(t)
	s.Send("ods_orders", `{"id": 8, "at": "2020-03-02T12:00:00+05:30", "shop": 1, "amount": 1000}`)
	b := newTab(t, s)
	b.open("dashboards/sales")
	b.filter("goa")
	b.sees(card("Revenue")+" .figure", "«$50.00»")
	b.filter("PUN")
	b.sees(card("Revenue")+" .figure", "«$380.50»")
	b.click(".filter summary")
	b.click(".filter .null input")
	b.sees(card("Revenue")+" .figure", "«$1,380.50»")
}

// The list is filled when the browser reports that it has opened, which a busy one may do after the keys.
func TestAFilterFindsWhatWasEnteredWhileItsListLoads(t *testing.T) {
	b := newTab(t, withHistory(t))
	b.open("dashboards/sales")
	b.sees(".filter summary", "«All»")
	run(b, chromedp.Evaluate[chromedp.Void](`{
  const search = document.querySelector(".filter input[type=search]");
  document.querySelector(".filter").open = true;
  search.value = "goa";
  search.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
}`))
	b.sees(".filter summary", "«Goa»")
}

func TestExploreDrawsTheMeasureThatOrdersTheRows(t *testing.T) {
	b := newTab(t, addHistory(withPanels(t, "{type: table, table: dws_day}")))
	b.open("explore?table=ads_top")
	b.sees(".result .ranking li", "«Pune 330.50 Goa 50.00 "+markup+" 7.00»")
	b.enter("input[name=order]", "-orders,city")
	b.sees(".result .ranking li", "«Pune 3 "+markup+" 1 Goa 1»")
}

func TestExploreTakesAwayWhatIsOnScreen(t *testing.T) {
	b, downloads := newTab(t, withHistory(t)), t.TempDir()
	_, err := chromedp.CallBrowser(b.ctx, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: downloads})
	require.NoError(t, err)
	b.open("explore?table=dwd_orders&select=id")
	b.sees(".result h2", "5 rows")
	run(b, chromedp.Evaluate[chromedp.Void](`document.querySelector("input[name=limit]").value = ""`))
	run(b, chromedp.SendKeys(chromedp.CSS("input[name=limit]"), "2"))
	b.click("button[name=csv]")
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		csv, err := os.ReadFile(filepath.Join(downloads, "dwd_orders.csv"))
		require.NoError(c, err)
		require.Equal(c, []string{"id", "9007199254740993", "3"}, strings.Fields(string(csv)))
	}, pageTimeout, 50*time.Millisecond)

	const sql = "SELECT n FROM generate_series(1, 6000) AS s(n) LIMIT 5000"
	b.click(".tabs a:last-child")
	b.enter("textarea", sql)
	b.click("button[name=run]")
	b.sees(".result h2", "5,000 rows")
	b.click(".tabs a:first-child")
	b.sees(".result h2", "2 rows")
	b.click(".tabs a:last-child")
	b.await(`document.querySelector("textarea")?.value ?? ""`, "«"+sql+"»")
}

// faintText lists the elements whose text has a contrast of under 4.5 to 1, as WCAG 2 defines it.
const faintText = `{
  const pixel = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colours) => {
    for (const colour of ["white", ...colours]) { pixel.fillStyle = colour; pixel.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...pixel.getImageData(0, 0, 1, 1).data].map((c) => c / 255).map((c) => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (e) => e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : [];
  const written = [...document.querySelectorAll("body *:not(:disabled)")].filter((e) => e.checkVisibility() && [...e.childNodes].some((n) => n.nodeType === 3 && n.data.trim()));
  written.filter((e) => {
    const ratio = luminance([...behind(e), getComputedStyle(e).color]) / luminance(behind(e));
    return Math.max(ratio, 1 / ratio) < 4.5;
  }).map((e) => e.outerHTML);
}`

func TestEveryPageIsReadable(t *testing.T) {
	files, long := maps.Clone(project), "dws_"+strings.Repeat("very_long_", 5)+"name"
	files["models/"+long+".sql"] = files["models/dws_sales.sql"]
	s := addHistory(harness.Up(t, files))
	s.Run("reconcile", "--day", "2020-03-01")
	b := newTab(t, s, "status of 400")
	run(b, chromedp.EmulateViewport(375, 700))
	for _, scheme := range []string{"light", "dark"} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
		require.NoError(t, err)
		for page, ready := range map[string]string{
			"dashboards": ".uplot", "explore": ".uplot", fmt.Sprintf("explore?table=%s&where=%[1]s", long): ".problem", "pipeline?node=" + long: ".facts",
			"reconciliation": ".cell", "data": ".empty", "alerts": ".empty", "events?table=" + long: "tbody",
		} {
			b.open(page)
			run(b, chromedp.WaitVisible(chromedp.CSS(ready)))
			assert.LessOrEqual(t, run(b, chromedp.Evaluate[int](`document.documentElement.scrollWidth`)), 375, "%s scrolls sideways on a phone", page)
			assert.Empty(t, run(b, chromedp.Evaluate[[]string](faintText)), "%s, %s", page, scheme)
		}
	}
}
