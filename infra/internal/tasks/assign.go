package tasks

import (
	"cmp"
	"maps"
	"slices"
)

// Member is what a process tells its group when it joins.
type Member struct {
	// It runs the tasks in Running, has caught up with those in Warm, and has some state of those in Stored.
	Running []int `json:"running"`
	Warm    []int `json:"warm"`
	Stored  []int `json:"stored"`
	// Standbys is how many followers it wants for each task. The group goes by the greatest.
	Standbys int `json:"standbys"`
}

// Assignment is what a member is to do.
type Assignment struct{ Run, Follow []int }

// How soon a member could run a task.
const (
	cold = iota
	stored
	warm
	running
)

func (m Member) readiness(task int) int {
	switch {
	case slices.Contains(m.Running, task):
		return running
	case slices.Contains(m.Warm, task):
		return warm
	case slices.Contains(m.Stored, task):
		return stored
	}
	return cold
}

// Assign divides the tasks 0 to n-1. Each has a target, so that the shares are even and as little as
// possible moves. While its target is less ready than another member, that one runs it and the target follows.
func Assign(n int, members map[string]Member) map[string]*Assignment {
	names, plan, standbys := slices.Sorted(maps.Keys(members)), map[string]*Assignment{}, 0
	for _, name := range names {
		plan[name], standbys = &Assignment{}, max(standbys, members[name].Standbys)
	}
	for task, target := range targets(n, names, members) {
		// readiest orders the members for this task: by readiness, and then by how little they have to do.
		readiest := slices.SortedStableFunc(slices.Values(names), func(a, b string) int {
			return cmp.Or(members[b].readiness(task)-members[a].readiness(task), plan[a].load()-plan[b].load())
		})
		owner := target
		if members[target].readiness(task) < min(warm, members[readiest[0]].readiness(task)) {
			owner = readiest[0]
			plan[target].Follow = append(plan[target].Follow, task)
		}
		plan[owner].Run = append(plan[owner].Run, task)
		others := slices.DeleteFunc(readiest, func(name string) bool { return name == owner })
		for _, name := range others[:min(standbys, len(others))] {
			if !slices.Contains(plan[name].Follow, task) {
				plan[name].Follow = append(plan[name].Follow, task)
			}
		}
	}
	return plan
}

func (a *Assignment) load() int { return len(a.Run) + len(a.Follow) }

// targets gives each task to the readiest member that has room. Shares differ by at most one.
// The last goes first, so that a job's sink, which is light, is part of a larger share.
func targets(n int, names []string, members map[string]Member) []string {
	chosen, counts := make([]string, n), map[string]int{}
	share, larger := n/len(names), n%len(names)
	for level := running; level >= cold; level-- {
		for task := n - 1; task >= 0; task-- {
			ready := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return members[name].readiness(task) < level })
			if chosen[task] != "" || len(ready) == 0 {
				continue
			}
			name := slices.MinFunc(ready, func(a, b string) int { return counts[a] - counts[b] })
			if counts[name] == share && larger > 0 {
				larger--
			} else if counts[name] >= share {
				continue
			}
			chosen[task] = name
			counts[name]++
		}
	}
	return chosen
}
