package api

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
)

const overview = "Everything that Saltern's pages can do, behind the same permissions and audit log. " +
	"Send an API token as `Authorization: Bearer TOKEN`. Bodies are JSON, times are UTC, and what you may not view is absent or 404. " +
	"A failure has a `detail` for people and a stable `code` for scripts. Fields and routes may be added, so ignore those that you do not know."

// section is a tag, and how its paths start after /api/.
type section struct {
	name, description, paths string
}

func sections() []section {
	return []section{
		{"Rollouts", "Plan, confirm, approve and steer patching. Nothing is installed before a dry run has been confirmed.", "rollouts presets"},
		{"Patching", "What each minion needs, and the scans that find out. A minion whose scan is not ok has null figures.", "patches scans setups refreshes exclusions"},
		{"Packages", "Installed and pending packages across the fleet.", "package"},
		{"Vulnerabilities", "What the vendors' advisories say of the installed packages. A minion that cannot be matched is counted as not known.", "vulnerabilities minions/{id}/vulnerabilities"},
		{"Compliance", "Deadlines for updates, exemptions and evidence.", "compliance exemption report"},
		{"Minions", "The stored view of the fleet, and its groups.", "minion groups search"},
		{"Keys", "Minion keys and lists of expected hosts. Each action is read back from the master.", "key onboardings"},
		{"Calendar", "Maintenance windows, freezes and recurring rollouts.", "windows freezes recurrences calendar"},
		{"Jobs", "Salt's job history, and ad hoc calls.", "job run"},
		{"Audit", "Who did what, and how it ended.", "audit"},
		{"Sign-in", "Your own session, password and tokens.", "auth"},
		{"Access", "Users, roles and permissions.", "users roles permissions"},
		{"Notifications", "Where mail and webhooks go, and what was sent.", "notifications"},
		{"Settings", "What admins change while the console runs.", "settings"},
	}
}

// tagOf gives a path that no section claims to the last.
func tagOf(path string) (name string) {
	for _, section := range sections() {
		if name = section.name; slices.ContainsFunc(strings.Fields(section.paths), func(start string) bool { return strings.HasPrefix(path, "/api/"+start) }) {
			break
		}
	}
	return name
}

func failures() map[int]string {
	return map[int]string{
		http.StatusUnauthorized:          "No valid token or session was sent.",
		http.StatusForbidden:             "A permission is lacking, or the request came from another site.",
		http.StatusNotFound:              "It does not exist, or you may not view it.",
		http.StatusRequestTimeout:        "The body arrived too slowly.",
		http.StatusConflict:              "The present state forbids it, or several masters know the id.",
		http.StatusPreconditionFailed:    "It has changed since you read the ETag that you sent as If-Match.",
		http.StatusRequestEntityTooLarge: "The body, or a list in it, is over its limit.",
		http.StatusUnprocessableEntity:   "The request is malformed, or a value in it is refused.",
		http.StatusTooManyRequests:       "There have been too many wrong passwords.",
	}
}

func failureName(status int) string {
	return strings.ReplaceAll(http.StatusText(status), " ", "")
}

func describeAPI(spec *huma.OpenAPI) {
	spec.Info.Description = overview
	for _, section := range sections() {
		spec.Tags = append(spec.Tags, &huma.Tag{Name: section.name, Description: section.description})
	}
	spec.Components.SecuritySchemes = map[string]*huma.SecurityScheme{
		"token":   {Type: "http", Scheme: "bearer", Description: "An API token, from Settings > Your account or POST /api/auth/tokens."},
		"session": {Type: "apiKey", In: "cookie", Name: "saltern_session", Description: "The cookie that POST /api/auth/login sets."},
	}
	body := map[string]*huma.MediaType{"application/json": {Schema: &huma.Schema{Ref: "#/components/schemas/Error"}}}
	spec.Components.Responses = map[string]*huma.Response{
		"Failure": {Description: "Any other failure, such as 502 when Salt fails, or 503 when Salt or the database is away.", Content: body},
	}
	for status, description := range failures() {
		spec.Components.Responses[failureName(status)] = &huma.Response{Description: description, Content: body}
	}
	spec.OnAddOperation = append(spec.OnAddOperation, func(_ *huma.OpenAPI, operation *huma.Operation) { describeOperation(operation) })
}

// describeOperation adds the tag, and the failures that follow from an operation's shape.
func describeOperation(operation *huma.Operation) {
	operation.Tags = []string{tagOf(operation.Path)}
	named, writes, hasBody := strings.Contains(operation.Path, "{"), operation.Method != http.MethodGet, operation.RequestBody != nil
	signsIn := operation.OperationID == "login"
	for status, applies := range map[int]bool{
		http.StatusUnauthorized:          operation.Security != nil || signsIn,
		http.StatusForbidden:             true,
		http.StatusNotFound:              named,
		http.StatusRequestTimeout:        hasBody,
		http.StatusConflict:              writes && operation.Security != nil,
		http.StatusPreconditionFailed:    hasIfMatch(operation),
		http.StatusRequestEntityTooLarge: hasBody,
		http.StatusUnprocessableEntity:   hasBody || len(operation.Parameters) > 0,
		http.StatusTooManyRequests:       signsIn || operation.OperationID == "change-password",
	} {
		if applies {
			operation.Responses[strconv.Itoa(status)] = &huma.Response{Ref: "#/components/responses/" + failureName(status)}
		}
	}
	operation.Responses["default"] = &huma.Response{Ref: "#/components/responses/Failure"}
}
