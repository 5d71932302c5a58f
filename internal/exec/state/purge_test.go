package state

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

const secret = "a value that is to go"

func (l *topic) has(text string) bool {
	return slices.ContainsFunc(l.records, func(r record) bool { return bytes.Contains(r.value, []byte(text)) })
}

func folderHas(t *testing.T, dir, text string) bool {
	names, err := filepath.Glob(filepath.Join(dir, "*"))
	require.NoError(t, err)
	return slices.ContainsFunc(names, func(name string) bool {
		data, err := os.ReadFile(name)
		require.NoError(t, err)
		return bytes.Contains(data, []byte(text))
	})
}

// withSecret returns a store whose table "t" has had the secret, in an early run, and whose table "grown" has only grown.
func withSecret(t *testing.T, o Options) (*topic, *Store) {
	log := new(topic)
	s := log.open(t, o, limits{sweepSlack: 1 << 30, sweepStep: 1 << 10, purgeStep: 16 << 10, saveBytes: 8 << 10})
	fill(t, s.Table("t"), 9000, 9001, secret, 1)
	for i := range 30 {
		fill(t, s.Table("t"), 100*i, 100*(i+1), benchValue, 1)
		fill(t, s.Table("grown"), 100*i, 100*(i+1), benchValue, 1)
		log.commit(t, s)
	}
	fill(t, s.Table("t"), 9000, 9001, secret, -1)
	log.drain(t, s)
	log.compact(always)
	require.True(t, log.has(secret))
	require.True(t, folderHas(t, o.Dir, secret))
	return log, s
}

func requireTheRest(t *testing.T, s *Store) {
	for _, name := range []string{"t", "grown"} {
		rows := 0
		require.NoError(t, s.Table(name).Each(func(string, Entry) { rows++ }))
		require.Equal(t, 3000, rows, name)
	}
}

func TestAPurgeFreesCancelledRowsInEveryCopy(t *testing.T) {
	for _, memory := range []int{64 << 10, 64 << 20} {
		o := Options{Dir: t.TempDir(), Memory: memory}
		log, s := withSecret(t, o)
		follower, away := Options{Dir: t.TempDir(), Memory: memory}, Options{Dir: t.TempDir(), Memory: memory}
		following := log.open(t, follower, smallLimits)
		require.NoError(t, log.open(t, away, smallLimits).Close())
		require.True(t, folderHas(t, follower.Dir, secret))

		require.NoError(t, s.Purge(7))
		log.drain(t, s)
		require.EqualValues(t, 7, s.Purged())
		require.Zero(t, s.Table("grown").stream.first, "a table that has only grown is not written again")

		// A store that starts before the log is compacted reads the secret once more.
		late := Options{Dir: t.TempDir(), Memory: memory}
		for dir, other := range map[string]*Store{follower.Dir: following, late.Dir: log.open(t, late, smallLimits)} {
			for other.Purged() < 7 {
				require.NoError(t, log.apply(other))
				require.NoError(t, other.Tidy())
			}
			require.False(t, folderHas(t, dir, secret))
			requireTheRest(t, other)
		}
		log.compact(always)
		require.False(t, log.has(secret))
		require.False(t, folderHas(t, o.Dir, secret))
		requireTheRest(t, log.open(t, Options{Dir: t.TempDir()}, smallLimits))

		require.NoError(t, DiscardUnpurged(o.Dir, 8), "it is open")
		require.NoError(t, s.Close())
		for dir, kept := range map[string]bool{o.Dir: true, away.Dir: false} {
			require.True(t, folderHas(t, dir, benchValue))
			require.NoError(t, DiscardUnpurged(dir, 7))
			require.Equal(t, kept, folderHas(t, dir, benchValue))
		}
	}
}

func TestAPurgeGoesOnAfterARestart(t *testing.T) {
	for commits := range 16 {
		o := Options{Dir: t.TempDir(), Memory: 64 << 10}
		log, s := withSecret(t, o)
		require.NoError(t, s.Purge(1))
		for range commits {
			log.commit(t, s)
		}
		require.NoError(t, s.Close())
		s = log.open(t, o, smallLimits)
		require.NoError(t, s.Purge(1))
		log.drain(t, s)
		log.compact(always)
		require.EqualValues(t, 1, s.Purged())
		require.False(t, log.has(secret), "after %d commits", commits)
		require.False(t, folderHas(t, o.Dir, secret), "after %d commits", commits)
		requireTheRest(t, s)
	}
}
