package plan

import (
	"maps"
	"slices"
)

// Process calls a registered processor with the rows of each key in order of Time, and then of
// Args. For each row that the processor emits, it gives the input row that caused that call,
// itself or by setting a timer, and then the emitted columns.
type Process struct {
	Name string `json:"name"`
	Keys []int  `json:"keys"`
	Args []int  `json:"args"`
}

type processStep struct{ retracting }

func (s processStep) Separates(c int) bool    { return slices.Contains(s.n.Process.Keys, c) }
func (s processStep) Keys(int) ([]Expr, bool) { return s.n.refs(0, s.n.Process.Keys), true }
func (s processStep) Origins(c int) []Origin  { return s.n.sideBySide(1, c) }
func (processStep) Reach() Reach              { return allTime }
func (s processStep) String() string          { return s.n.keyed("processor " + s.n.Process.Name) }

// Code gives the versions of all the Go functions and processors that the models use.
func (p *Project) Code() map[string]string {
	all := map[string]string{}
	for _, t := range p.Tables {
		maps.Copy(all, t.Code)
	}
	return all
}

// SameCode reports whether one program can run both plans.
func (p *Project) SameCode(other *Project) bool {
	theirs := other.Code()
	for name, version := range p.Code() {
		if their, used := theirs[name]; used && their != version {
			return false
		}
	}
	return true
}
