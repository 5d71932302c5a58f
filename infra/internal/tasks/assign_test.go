package tasks

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestATaskGoesWhereItsStateIs(t *testing.T) {
	for name, c := range map[string]struct {
		members map[string]Member
		want    map[string]*Assignment
	}{
		"a newcomer first follows": {
			map[string]Member{"old": {Running: []int{0, 1}}, "new": {}},
			map[string]*Assignment{"old": {Run: []int{0, 1}}, "new": {Follow: []int{0}}},
		},
		"and then takes over": {
			map[string]Member{"old": {Running: []int{0, 1}, Standbys: 1}, "new": {Warm: []int{0}}},
			map[string]*Assignment{"old": {Run: []int{1}, Follow: []int{0}}, "new": {Run: []int{0}, Follow: []int{1}}},
		},
		"a standby inherits, though it is the busier": {
			map[string]Member{"idle": {}, "standby": {Running: []int{0}, Warm: []int{1}}},
			map[string]*Assignment{"idle": {Follow: []int{1}}, "standby": {Run: []int{0, 1}}},
		},
		"disks are found again after a stop": {
			map[string]Member{"a": {Stored: []int{1}}, "b": {Stored: []int{0}}},
			map[string]*Assignment{"a": {Run: []int{1}}, "b": {Run: []int{0}}},
		},
	} {
		require.Equal(t, c.want, Assign(2, c.members), name)
	}
}

func TestAGroupSettlesOnEvenSharesWithoutAColdMove(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		n, standbys, members := 1+r.IntN(9), r.IntN(3), map[string]Member{}
		for change := range 8 {
			name := fmt.Sprint(r.IntN(5))
			if _, there := members[name]; there && len(members) > 1 {
				delete(members, name)
			} else {
				members[name] = Member{Standbys: standbys}
			}
			var plan map[string]*Assignment
			for range 4 {
				plan = Assign(n, members)
				var all []int
				for name, a := range plan {
					for _, task := range a.Run {
						for _, other := range members {
							require.False(t, other.readiness(task) >= warm && members[name].readiness(task) < warm, "seed %d", seed)
						}
						require.NotContains(t, a.Follow, task)
					}
					all = append(all, a.Run...)
				}
				require.Len(t, all, n)
				require.Len(t, slices.Compact(slices.Sorted(slices.Values(all))), n)
				for name, a := range plan {
					members[name] = Member{Running: a.Run, Warm: a.Follow, Stored: slices.Concat(members[name].Stored, a.Run, a.Follow), Standbys: standbys}
				}
			}
			followed := 0
			for _, a := range plan {
				require.InDelta(t, float64(n)/float64(len(members)), len(a.Run), 0.99, "seed %d, change %d", seed, change)
				followed += len(a.Follow)
			}
			require.Equal(t, n*min(standbys, len(members)-1), followed, "seed %d, change %d", seed, change)
		}
	}
}
