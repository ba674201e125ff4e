package callformat

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"unicode/utf8"
)

var functionName = regexp.MustCompile(`^[A-Za-z_][\w-]*(\.[A-Za-z_][\w-]*)+$`)

const badFunction = "the function must be named as module.function"

// TargetTypes lists the values of Target.Type, the common ones first.
func TargetTypes() []string {
	return []string{
		"glob", "list", "compound", "grain", "pcre", "nodegroup", "grain_pcre", "pillar",
		"pillar_pcre", "pillar_exact", "compound_pillar_exact", "ipcidr", "range",
	}
}

// Validate says why Salt could not receive the call as it stands. Every call from Parse or a
// Form passes. A missing target passes too, because some formats have none.
func (c Call) Validate() error {
	if c.Client.Family() == "" {
		return errors.New("the client must be local, runner or wheel, or a variant of one")
	}
	if !functionName.MatchString(c.Function) {
		return errors.New(badFunction)
	}
	if err := c.validateTarget(); err != nil {
		return err
	}
	for i, arg := range c.Args {
		if err := validateValue(arg, 0); err != nil {
			return fmt.Errorf("argument %d: %w", i+1, err)
		}
		if readsAsKeyword(arg) {
			return fmt.Errorf("argument %d: %s", i+1, keywordLookalike)
		}
	}
	if _, marked := c.Kwargs[kwargMarker]; marked {
		return errors.New("the name " + kwargMarker + " is reserved by Salt")
	}
	for key := range c.Options {
		if !isOption(c.Client, key) {
			return fmt.Errorf("the %s client has no option %s", c.Client, shown(key))
		}
	}
	return errors.Join(validateValue(c.Kwargs, -1), validateValue(c.Options, -1))
}

func (c Call) validateTarget() error {
	t := c.Target
	switch {
	case t.IsZero():
		return nil
	case c.Client.Family() != Local:
		return errors.New("runner and wheel calls have no target")
	case !slices.Contains(TargetTypes(), t.Type):
		return errors.New("the target type is not one of Salt's")
	case t.Type == "list" && t.Expression != "", t.Type != "list" && len(t.IDs) > 0:
		return errors.New("a list of minions needs the target type list, and no other type takes one")
	case !utf8.ValidString(t.Expression):
		return errors.New("the target is not UTF-8")
	case slices.ContainsFunc(t.IDs, func(id string) bool { return id == "" || !utf8.ValidString(id) }):
		return errors.New("a minion id is empty or not UTF-8")
	}
	return nil
}

func validateValue(value any, depth int) error {
	if depth > MaxDepth {
		return errors.New(tooDeep)
	}
	switch v := value.(type) {
	case nil, bool, int64:
	case string:
		if !utf8.ValidString(v) {
			return errors.New("a value is not UTF-8")
		}
	case float64:
		if math.IsInf(v, 0) || math.IsNaN(v) {
			return errors.New(notFinite)
		}
	case []any:
		for _, item := range v {
			if err := validateValue(item, depth+1); err != nil {
				return err
			}
		}
	case map[string]any:
		for key, item := range v {
			if err := errors.Join(validateValue(key, depth), validateValue(item, depth+1)); err != nil {
				return err
			}
		}
	default:
		return fmt.Errorf("a call cannot hold a value of type %T", value)
	}
	return nil
}
