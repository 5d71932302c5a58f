//go:build browser

package browser

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
)

func TestAnEventChangesTheNumber(t *testing.T) {
	s := harness.Up(t, project)
	b := newTab(t, s)
	b.open("")
	b.sees(card("Shops")+" .figure", "«0»")
	b.sees(card("Trend"), "No data yet")
	b.sees(".state", "No events yet")

	now := time.Now().Format(time.RFC3339)
	s.Send("ods_orders", order(1, now, 1, "Pune", "1234.50"))
	b.sees(card("Revenue")+" .figure", "«$1,234.50»")
	b.sees(".state", "Live")

	// No double holds this sum or this id. The panel is the seventh, past the browser's six connections.
	s.Send("ods_orders", order(9007199254740993, time.Now().Add(time.Second).Format(time.RFC3339), 2, markup, "9007199254740993.01"))
	b.sees(card("Revenue")+" .figure", "«$9,007,199,254,742,227.51»")
	b.sees(card("Latest"), "9007199254740993 "+markup)
	b.sees(card("Cities")+" li", "«"+markup+" 9,007,199,254,740,993.01 Pune 1,234.50»")

	// Sixteen minutes pass for the page, with no event.
	run(b, chromedp.Evaluate[chromedp.Void](`{ const now = Date.now; Date.now = () => now() + 16 * 60_000 }`))
	b.sees(".state", "ods_orders stopped at")
}

func TestRangesAndFiltersLiveInTheAddress(t *testing.T) {
	closedBook := maps.Clone(project) // so that an event for a published day makes it stale
	closedBook["tideline.yaml"] = strings.Replace(project["tideline.yaml"], `"off"`, `"off", restate_within: 7d`, 1)
	s := addHistory(harness.Up(t, closedBook))
	b := newTab(t, s)
	revenue := card("Revenue") + " .number"
	b.open("dashboards/sales")
	b.sees(revenue, "«$387.50»")
	b.sees(card("Shops")+" .figure", "«3»")
	b.sees(card("Derived")+" li", "«Pune 330.50»")
	b.sees(card("Latest"), "2020-03-02 11:15:00 9007199254740993")
	b.sees(card("Trend"), "by hour")
	b.chartSays(card("Trend"), "Its spans: batch, real time.")

	b.filter(markup)
	b.sees(revenue, "«$7.00»")
	b.click(".filter summary")
	b.sees(".filter .values", "Pune") // until the list is there, the button may move
	b.click("button[name=clear]")
	b.sees(".filter summary", "«All»")
	b.filter("Pune")
	b.sees(revenue, "«$330.50»")
	b.choose("range", "Custom")
	b.enter("input[name=from]", "2020-03-02")
	b.chartSays(card("Orders"), "no data since 2020-03-03 00:00")
	b.enter("input[name=to]", "2020-03-03")
	b.sees(revenue, "«$200.50 ▲ 54.2% $130.00 a day before»")
	b.await("location.hash", "«#/dashboards/sales?f.city=Pune&from=2020-03-02&to=2020-03-03»")
	run(b, chromedp.Reload())
	b.sees(revenue, "«$200.50 ▲")

	b.chartSays(card("Trend"), "real time")
	centre := b.centreOf(".line-panel .u-over")
	run(b, chromedp.MouseEvent(input.DispatchMouseEventType("mouseMoved"), centre[0], centre[1]))
	b.sees(card("Trend")+" .tip", "«2020-03-02 10:00 real time gmv 200.50»")
	run(b, chromedp.DragAndDropXY(centre[0]-100, centre[1], centre[0]+100, centre[1]))
	b.await("location.hash", "from=2020-03-02+0")
	run(b, chromedp.Evaluate[chromedp.Void](`history.back()`))
	b.await(`document.querySelector("input[name=from]")?.value ?? ""`, "«2020-03-02»")

	b.open("dashboards/sales")
	s.Send("ods_orders", order(6, "2020-03-01T12:00:00+05:30", 1, "Goa", "1.00"))
	s.Run("wait")
	b.sees(card("Revenue"), "1 stale day")
	b.chartSays(card("Trend"), "Its spans: stale, real time.")
}

func TestErrorsAreShownAndPassed(t *testing.T) {
	s := withHistory(t)
	b := newTab(t, s, "status of 400", "ERR_CONNECTION", "ERR_EMPTY_RESPONSE", "status of 503")
	s.Write(harness.Files{"dashboards/typo.yaml": "panels:\n  - {type: number, table: dws_sales, measure: gvm}\n"})
	b.open("dashboards/sales?from=soon")
	b.sees("main > .problem", "dashboards/typo.yaml:2:47: dws_sales has no numeric measure gvm did you mean gmv?")
	b.sees(card("Revenue"), `from cannot be "soon"`)
	b.choose("range", "All time")
	b.sees(card("Revenue"), "$387.50")

	s.Write(harness.Files{"dashboards/vague.yaml": "panels:\n  - {type: number, table: ads_cities, measure: gmv}\n"})
	b.open("dashboards/vague")
	b.sees(card("gmv"), "ads_cities has several rows")
	b.click("a[href='#/dashboards/sales']")
	b.sees(card("Revenue"), "$387.50")

	s.Kill()
	b.sees(card("Revenue"), "cannot reach the server")
	b.sees(".state", "Not updating")
	for _, args := range [][]string{s.UpArgs(), {"check", s.Project}} {
		refusal := harness.Command(t, nil, args...)
		require.NotZero(t, refusal.Status)
		require.Contains(t, refusal.Stderr, "dashboards/typo.yaml:2:47")
	}
	s.Write(harness.Files{"dashboards/typo.yaml": "panels:\n  - {type: number, table: dws_sales, measure: gmv}\n"})
	s.Start()
	b.sees(card("Revenue"), "$387.50")
	b.chartSays(card("Trend"), "batch, real time")
}
