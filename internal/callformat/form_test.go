package callformat_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/callformat"
)

func TestFormsBuildCalls(t *testing.T) {
	for _, c := range []struct {
		form callformat.Form
		want callformat.Call
	}{
		{
			callformat.Form{Target: " web* ", Function: "a.b ", Line: "010 “x y” $A|b #c\r\ntest=yes pillar={\"k\": [1,\n \"]\"]}"},
			local("web*", "a.b", args{int64(10), "x y", "$A|b", "#c"}, kwargs{"test": true, "pillar": kwargs{"k": args{int64(1), "]"}}}),
		},
		{
			callformat.Form{Target: "*", Function: "a.b", Args: []string{"010", "v=010"}, Kwargs: kwargs{"w": "010", "n": 5.0, "f": args{json.Number("5.0")}}},
			local("*", "a.b", args{"010"}, kwargs{"v": int64(10), "w": "010", "n": int64(5), "f": args{5.0}}),
		},
		{callformat.Form{Target: "a, b c\r\n1001,", TargetType: "list", Function: "test.ping"}, ping(callformat.Local, ids("a", "b c", "1001"), nil)},
		{callformat.Form{Client: callformat.Runner, Target: "*", Function: "a.b", Args: []string{"010"}}, master(callformat.Runner, "a.b", args{int64(10)}, nil)},
	} {
		if got, _, err := c.form.Call(); err != nil || !got.Equal(c.want) {
			t.Errorf("%+v:\n got %#v, %v\nwant %#v", c.form, got, err, c.want)
		}
	}
}

func TestFormsNameTheFieldAtFault(t *testing.T) {
	large := strings.Repeat("x", callformat.MaxBytes+1)
	for _, c := range []struct {
		form           callformat.Form
		field, message string
	}{
		{callformat.Form{Client: "ssh"}, callformat.FieldClient, "must be local"},
		{callformat.Form{Function: "a.b"}, callformat.FieldTarget, "empty"},
		{callformat.Form{Target: " , ", TargetType: "list"}, callformat.FieldTarget, "empty"},
		{callformat.Form{Target: "*", TargetType: "regex"}, callformat.FieldTargetType, "pcre"},
		{callformat.Form{Target: "*", Function: "a.b,c.d"}, callformat.FieldFunction, "module.function"},
		{callformat.Form{Target: "*", Function: "a.b", Line: "a\n k='b"}, callformat.FieldLine, "line 2, column 4: this quote"},
		{callformat.Form{Target: "*", Function: "a.b", Args: []string{large}}, callformat.FieldArgs, "256 KiB"},
		{callformat.Form{Target: "*", Function: "a.b", Kwargs: kwargs{"k": large}}, callformat.FieldKwargs, "256 KiB"},
		{callformat.Form{Target: "*", Function: "a.b", Kwargs: kwargs{"__kwarg__": false}}, callformat.FieldKwargs, "reserved"},
	} {
		_, _, err := c.form.Call()
		if fault, ok := errors.AsType[*callformat.Error](err); !ok || fault.Field != c.field || !strings.Contains(err.Error(), c.message) {
			t.Errorf("got %v, want %s: %s", err, c.field, c.message)
		}
	}
}
