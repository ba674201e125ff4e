package lowdata_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/lowdata"
)

func TestFormsBuildCalls(t *testing.T) {
	for _, c := range []struct {
		form lowdata.Form
		want lowdata.Call
	}{
		{
			lowdata.Form{Target: " web* ", Function: "a.b ", Line: "010 “x y” $A|b #c\r\ntest=yes pillar={\"k\": [1,\n \"]\"]}"},
			local("web*", "a.b", args{int64(10), "x y", "$A|b", "#c"}, kwargs{"test": true, "pillar": kwargs{"k": args{int64(1), "]"}}}),
		},
		{
			lowdata.Form{Target: "*", Function: "a.b", Args: []string{"010", "v=010"}, Kwargs: kwargs{"w": "010", "n": 5.0, "f": args{json.Number("5.0")}}},
			local("*", "a.b", args{"010"}, kwargs{"v": int64(10), "w": "010", "n": int64(5), "f": args{5.0}}),
		},
		{lowdata.Form{Target: "a, b c\r\n1001,", TargetType: "list", Function: "test.ping"}, ping(lowdata.Local, ids("a", "b c", "1001"), nil)},
		{lowdata.Form{Client: lowdata.Runner, Target: "*", Function: "a.b", Args: []string{"010"}}, master(lowdata.Runner, "a.b", args{int64(10)}, nil)},
	} {
		if got, _, err := c.form.Call(); err != nil || !got.Equal(c.want) {
			t.Errorf("%+v:\n got %#v, %v\nwant %#v", c.form, got, err, c.want)
		}
	}
}

func TestFormsNameTheFieldAtFault(t *testing.T) {
	large := strings.Repeat("x", lowdata.MaxBytes+1)
	for _, c := range []struct {
		form           lowdata.Form
		field, message string
	}{
		{lowdata.Form{Client: "ssh"}, lowdata.FieldClient, "must be local"},
		{lowdata.Form{Function: "a.b"}, lowdata.FieldTarget, "empty"},
		{lowdata.Form{Target: " , ", TargetType: "list"}, lowdata.FieldTarget, "empty"},
		{lowdata.Form{Target: "*", TargetType: "regex"}, lowdata.FieldTargetType, "pcre"},
		{lowdata.Form{Target: "*", Function: "a.b,c.d"}, lowdata.FieldFunction, "module.function"},
		{lowdata.Form{Target: "*", Function: "a.b", Line: "a\n k='b"}, lowdata.FieldLine, "line 2, column 4: this quote"},
		{lowdata.Form{Target: "*", Function: "a.b", Args: []string{large}}, lowdata.FieldArgs, "256 KiB"},
		{lowdata.Form{Target: "*", Function: "a.b", Kwargs: kwargs{"k": large}}, lowdata.FieldKwargs, "256 KiB"},
		{lowdata.Form{Target: "*", Function: "a.b", Kwargs: kwargs{"__kwarg__": false}}, lowdata.FieldKwargs, "reserved"},
	} {
		_, _, err := c.form.Call()
		if fault, ok := errors.AsType[*lowdata.Error](err); !ok || fault.Field != c.field || !strings.Contains(err.Error(), c.message) {
			t.Errorf("got %v, want %s: %s", err, c.field, c.message)
		}
	}
}
