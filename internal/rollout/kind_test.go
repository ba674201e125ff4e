package rollout

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"testing"
)

func TestEveryKindIsATableThatTheEngineCanRun(t *testing.T) {
	t.Parallel()
	for _, kind := range Kinds() {
		if kind.Offered && kind.Scope.Check() != nil || kind.Scope.Kind().Name != kind.Name || KindNamed(kind.Name).Title != kind.Title {
			t.Errorf("the scope of %s asks for %s: %v", kind.Name, kind.Scope.Kind().Name, kind.Scope.Check())
		}
		for _, s := range kind.stages {
			if s.name.isErrand() && (s.submit == nil || s.judge == nil || s.guards != dryRuns|rechecks || s.usesPass || kind.place(StageDiscard) < 0) {
				t.Errorf("%s's %s is not an errand that is guarded, and cleaned up after", kind.Name, s.name)
			}
		}
		kind = new(*kind)
		kind.stages = slices.DeleteFunc(slices.Clone(kind.stages), func(s stage) bool { return s.name.isErrand() })
		if kind.place(StagePlan) != 0 || kind.place(StagePrecheck) != 1 || kind.place(StageUndrain) != len(kind.stages)-1 || kind.stage(kind.action).wanted != nil {
			t.Errorf("%s does not begin with its dry runs, always take its action and end with the undrain", kind.Name)
		}
		for _, s := range kind.stages {
			switch {
			case s.submit == nil || s.decode == nil || s.readsBack == nil || s.judge == nil || s.recover == nil || !s.status.InFlight():
				t.Errorf("%s's %s cannot be sent, judged and recovered", kind.Name, s.name)
			case s.guards&anyJob == 0 || s.name.isDryRun() == (s.guards&changes != 0):
				t.Errorf("%s's %s lacks its guards", kind.Name, s.name)
			case (s.usesPass || s.guards&planHolds != 0) && kind.place(StageRecheck) < 0:
				t.Errorf("%s's %s cannot renew its pass", kind.Name, s.name)
			case !kind.leadsToAction(s.name) && s.unfinished == "":
				t.Errorf("%s's %s does not say what a minion lacks that stops there", kind.Name, s.name)
			}
		}
	}
}

// constantsOf returns, sorted, the constants of a type that a file declares.
func constantsOf[T ~string](t *testing.T, name string) (declared []T) {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	for node := range ast.Preorder(file) {
		if spec, ok := node.(*ast.ValueSpec); ok && spec.Values != nil && fmt.Sprint(spec.Type) == reflect.TypeFor[T]().Name() {
			value, _ := strconv.Unquote(spec.Values[0].(*ast.BasicLit).Value)
			declared = append(declared, T(value))
		}
	}
	slices.Sort(declared)
	return declared
}

func TestEveryCodeHasItsWording(t *testing.T) {
	t.Parallel()
	if declared := constantsOf[Code](t, "reason.go"); !slices.Equal(declared, Codes()) || slices.ContainsFunc(declared, func(code Code) bool { return code.Meaning() == "" }) {
		t.Errorf("the codes are %v, and those with a wording %v", declared, Codes())
	}
	if declared := constantsOf[WaitCode](t, "wait.go"); !slices.Equal(declared, WaitCodes()) || slices.ContainsFunc(declared, func(code WaitCode) bool { return code.Meaning() == "" }) {
		t.Errorf("the waits are %v, and those with a wording %v", declared, WaitCodes())
	}
	if declared := constantsOf[Occupation](t, "reason.go"); !slices.Equal(declared, slices.Sorted(maps.Keys(occupationWords))) {
		t.Errorf("the occupations are %v, and those with a wording %v", declared, occupationWords)
	}
	for _, g := range guardsIn(confirming | startingNow | startingNowBySalt) {
		if wordings[g.code].guard == "" {
			t.Errorf("%q can refuse a confirmation, but has no name to do so under", g.code)
		}
	}
}
