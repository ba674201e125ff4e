package salt

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/prose"
)

// Job is the master's record of a job. Args, Kwargs and Returns may hold secrets.
type Job struct {
	JID string
	// Function holds the names of a compound job joined by commas.
	Function   string
	User       string
	TargetType string
	Target     callformat.Target
	Args       []any
	Kwargs     map[string]any
	// Minions are those the master expected to answer. It does not prove that they got the job.
	Minions []string
	// Started is read from the jid, and is zero if that is not a time.
	Started time.Time
	// Returns lacks a minion that is still running, dead or killed alike.
	Returns map[string]Return
}

// IsDryRun reports whether the master's record of the arguments includes test=True.
func (j Job) IsDryRun() bool {
	if test, given := j.Kwargs["test"]; given {
		flag, _ := test.(bool)
		return flag
	}
	// Salt keeps "test=True" as text when a caller passes it that way. The last one counts.
	for _, arg := range slices.Backward(j.Args) {
		text, _ := arg.(string)
		if value, ok := strings.CutPrefix(text, "test="); ok {
			return slices.Contains([]string{"True", "true", "TRUE"}, value)
		}
	}
	return false
}

// Results judges the return of each of ids with Return.Failure. Value is set even for a failure.
func (j Job) Results(ids []string) Results[json.RawMessage] {
	return judgeReturns(ids, j.Returns)
}

func judgeReturns(ids []string, returns map[string]Return) Results[json.RawMessage] {
	results := make(Results[json.RawMessage], len(ids))
	for _, id := range ids {
		results[id] = Result[json.RawMessage]{Value: returns[id].Value, Failure: returns[id].Failure()}
	}
	return results
}

// Job reads a job from the master's cache, or returns ErrUnknownJob.
func (r *Reader) Job(ctx context.Context, jid string) (Job, error) {
	if !isJID(jid) {
		return Job{}, refused("%q is not a job id.", prose.Shorten(jid, 60))
	}
	reply, err := r.handle.fetch(ctx, get("/jobs/"+url.PathEscape(jid)))
	if err != nil {
		return Job{}, err
	}
	raw, err := onlyElement(reply, "info")
	if err != nil {
		return Job{}, err
	}
	info, err := masterObject("jobs.list_job", raw)
	if err != nil {
		return Job{}, err
	}
	// Only this copy of the returns has their return codes.
	returns, ok := decodeObject(info["Result"])
	if _, unknown := info["Error"]; unknown && len(returns) == 0 {
		return Job{}, ErrUnknownJob
	}
	if !ok || (info.text("jid") != "" && info.text("jid") != jid) {
		return Job{}, badReply("it is not the record of job %s", jid)
	}
	job := decodeJob(jid, info)
	for id, entry := range returns {
		fields, _ := decodeObject(entry)
		job.Returns[id] = decodeReturn(fields, "return")
	}
	return job, nil
}

// JobsExcept lists the master's job cache, newest first and without returns. Salt reads the whole
// cache, so call it rarely. The unwanted jobs are never all in memory: a day of scans of 10,000
// minions makes a listing of 40 MB.
func (r *Reader) JobsExcept(ctx context.Context, unwanted func(Job) bool) ([]Job, error) {
	const function = "jobs.list_jobs"
	body, err := encodeCall(callformat.Call{Client: callformat.Runner, Function: function}, "")
	if err != nil {
		return nil, err
	}
	req := post("/", body)
	req.keep = func(jid string, entry json.RawMessage) bool {
		info, _ := decodeObject(entry)
		return !unwanted(decodeJob(jid, info))
	}
	reply, err := r.handle.fetch(ctx, req)
	if err != nil {
		return nil, err
	}
	value, err := onlyElement(reply, "return")
	if err != nil {
		return nil, err
	}
	listing, err := masterObject(function, value)
	if err != nil {
		return nil, err
	}
	jobs := make([]Job, 0, len(listing))
	for jid, raw := range listing {
		info, _ := decodeObject(raw)
		jobs = append(jobs, decodeJob(jid, info))
	}
	slices.SortFunc(jobs, func(a, b Job) int { return cmp.Or(b.Started.Compare(a.Started), strings.Compare(b.JID, a.JID)) })
	return jobs, nil
}

func decodeJob(jid string, info object) Job {
	job := Job{JID: jid, Function: functionName(info["Function"]), User: info.text("User"), Returns: map[string]Return{}}
	job.setTarget(info["Target"], info.text("Target-type"))
	job.Args, job.Kwargs = splitArguments(info["Arguments"])
	job.Minions, _ = decode[[]string](info["Minions"])
	job.Started, _ = time.Parse("2006, Jan 02 15:04:05.999999", info.text("StartTime"))
	return job
}

func (j *Job) setTarget(raw json.RawMessage, targetType string) {
	j.TargetType, j.Target.Type = targetType, targetType
	expression, isText := decodeString(raw)
	switch {
	case !isText:
		j.Target.IDs, _ = decode[[]string](raw)
	case targetType == "list":
		j.Target.IDs = strings.Split(expression, ",")
	default:
		j.Target.Expression = expression
	}
}

func functionName(raw json.RawMessage) string {
	if names, ok := decode[[]string](raw); ok {
		return strings.Join(names, ",")
	}
	name, _ := decodeString(raw)
	return name
}

// splitArguments takes out the objects that Salt marks as keyword arguments.
func splitArguments(raw json.RawMessage) (args []any, kwargs map[string]any) {
	all, _ := decodeValue(raw).([]any)
	kwargs = map[string]any{}
	for _, arg := range all {
		fields, _ := arg.(map[string]any)
		if marked, _ := fields["__kwarg__"].(bool); marked {
			maps.Copy(kwargs, fields)
		} else {
			args = append(args, arg)
		}
	}
	delete(kwargs, "__kwarg__")
	return args, kwargs
}

func decodeReturn(fields object, valueField string) Return {
	// A copy lets the rest of the reply go.
	ret := Return{Value: slices.Clone(fields[valueField])}
	if ret.Value == nil {
		ret.Value = json.RawMessage("null")
		ret.Success = new(false)
	} else if success, ok := decode[bool](fields["success"]); ok {
		ret.Success = &success
	}
	if raw, given := fields["retcode"]; given && !isNull(raw) {
		var ok bool
		if ret.Retcode, ok = decode[int](raw); !ok {
			// A compound job has a code for each function. Anything but zeros is a failure.
			codes, isMap := decode[map[string]int](raw)
			if !isMap || slices.ContainsFunc(slices.Collect(maps.Values(codes)), func(code int) bool { return code != 0 }) {
				ret.Retcode = 1
			}
		}
	}
	return ret
}
