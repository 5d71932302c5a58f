//go:build browser

package browser

import (
	"flag"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
)

var screenshot = flag.String("screenshot", "", "a PNG file for a picture of the demo's first page")

func TestTheDemoIsReadyForItsScreenshot(t *testing.T) {
	s := harness.New(t, nil)
	s.Args, s.Env = []string{"demo", "--listen", s.Address}, nil
	s.Start()
	require.Eventually(t, func() bool { return strings.Contains(s.Log(), "The dashboard is at") }, 5*time.Minute, 100*time.Millisecond)
	s.Await("the sellers' quiet change log does not hold their ranking back", func() bool {
		asOf, err := time.Parse(time.RFC3339, s.Query("ads_top_sellers").AsOf)
		return err == nil && time.Since(asOf) < 6*time.Hour
	})
	b := newTab(t, s)
	b.open("dashboards/sales")
	b.chartSays(card("Revenue"), "Chart of gmv")
	b.sees(card("Top sellers"), "¥")
	b.sees(".state", "Live")
	if *screenshot != "" {
		s.Run("batch", "--from", time.Now().AddDate(0, 0, -8).Format(time.DateOnly), "--to", "today")
		b.open("dashboards/sales")
		b.sees(card("Top sellers"), "¥")
		b.chartSays(card("Revenue"), "Chart of gmv")
		b.sees(".state", "Live")
		require.NoError(t, os.WriteFile(*screenshot, run(b, chromedp.FullScreenshot(100)), 0o600))
	}
}
