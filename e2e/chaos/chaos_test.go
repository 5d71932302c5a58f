//go:build chaos

// Package chaos runs the shop example under load and faults, and checks that no
// acknowledged event is lost or doubled and that nothing stalls.
//
// The seed fixes the events and the order of the faults. Their timing is the machine's.
package chaos

import (
	"cmp"
	"flag"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
	"github.com/tideline-data/tideline/infra"
	"github.com/tideline-data/tideline/models/examples"
)

var (
	seed       = flag.Uint64("seed", 1, "decides the events and the faults")
	faultCount = flag.Int("faults", 100, "how many faults each test injects")
	only       = flag.String("only", "", "inject only the faults whose names match this regular expression")
	fullDisk   = flag.Bool("full-disk", true, "keep the embedded stores on a small disk, and fill it too; this needs user namespaces")
	onS3       = flag.Bool("s3", false, "keep the lake in S3, in place of HDFS")
	restarts   = flag.Bool("restarts", true, "start servers of the test's own and restart them too; otherwise use those in the environment")
)

// stallTimeout is how long anything may take before it counts as a stall.
const stallTimeout = 4 * time.Minute

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func TestRealServers(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	r := begin(t, c.serving, c.doors()...)
	r.inject(c.faults(r))
	r.verify(c.batch)
	for _, s := range c.processes() {
		s.Stop()
	}
	r.verifyLake(c.stores)
	r.verifyTopic(c.stores)
}

func TestEmbeddedStores(t *testing.T) {
	t.Parallel()
	var disk string
	if *fullDisk {
		disk = smallDisk(t) // before the server, so that it outlasts it
	}
	s := newShop(t)
	s.Data = cmp.Or(disk, s.Data)
	s.Start()
	r := begin(t, s, s.URL())
	r.inject(embeddedFaults(r, s))
	r.verify(s)
	s.Stop()
	r.verifyLake(infra.Options{Project: s.Name, Data: s.Data})
	r.verifyTopic(infra.Options{Project: s.Name, Data: s.Data})
}

type fault struct {
	name   string
	inject func()
}

// inject deals the faults like cards, so each kind comes once before any comes twice.
// About half of them hit a system that is still recovering from the one before.
func (r *run) inject(kinds []fault) {
	chosen, err := regexp.Compile(*only)
	require.NoError(r.t, err)
	if kinds = slices.DeleteFunc(kinds, func(f fault) bool { return !chosen.MatchString(f.name) }); len(kinds) == 0 {
		r.t.Skipf("no fault matches %s", *only)
	}
	began := time.Now()
	for i := range *faultCount {
		if i%len(kinds) == 0 {
			r.random.Shuffle(len(kinds), func(a, b int) { kinds[a], kinds[b] = kinds[b], kinds[a] })
		}
		f := kinds[i%len(kinds)]
		r.t.Logf("%4.0f s: fault %d of seed %d: %s", time.Since(began).Seconds(), i+1, *seed, f.name)
		f.inject()
		if r.pause(time.Second); r.random.IntN(2) == 0 {
			r.awaitProgress()
		}
		require.NoError(r.t, r.failure())
	}
}

func newShop(t *testing.T) *harness.Server {
	shop, err := examples.Open("shop")
	require.NoError(t, err)
	files := harness.Files{}
	models, err := fs.Glob(shop, "models/*.sql")
	require.NoError(t, err)
	for _, name := range append(models, "tideline.yaml") {
		text, err := fs.ReadFile(shop, name)
		require.NoError(t, err)
		files[name] = string(text)
	}
	files["tideline.yaml"] = files["tideline.yaml"][len("name: shop\n"):]
	s := harness.New(t, files)
	addLiveModels(s, files["tideline.yaml"])
	s.Address = harness.SteadyAddress(t)
	return s
}
