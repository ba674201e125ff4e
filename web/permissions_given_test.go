package web_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pquerna/otp/totp"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/saltsim"
	accountapi "github.com/saltern/saltern/web/api/account"
	jobsapi "github.com/saltern/saltern/web/api/jobs"
	"github.com/saltern/saltern/web/webtest"
)

// sickMinions is one for each settlement that the walk makes.
const sickMinions = 6

// startWalk returns an estate in which only a request can change anything, and no rollout can start.
func startWalk(t *testing.T) routeWalk {
	spares := apptest.Hosts("web-owing")
	for i := range 70 {
		spares = append(spares, saltsim.Minion{ID: fmt.Sprint("web-new-", i), Key: saltsim.Pending})
	}
	for i := range sickMinions {
		sick := apptest.Host(fmt.Sprint("web-sick-", i))
		sick.States = map[string]bool{"patch.hooks.health": false}
		spares = append(spares, sick, estateTwin(fmt.Sprint("web-twin-", i)), saltsim.Minion{ID: fmt.Sprint("web-bare-", i)})
	}
	w := routeWalk{estate: startEstate(t, leakMark, spares...), clients: map[string]*webtest.Client{}, used: map[string]int{}}
	for role := range routeRights() {
		w.clients[role] = w.as(role)
	}
	carryOut := func(search string, options estateBody) string {
		id := w.post(w.admin, "/api/rollouts", estateBody{"search": search})
		w.admin.AwaitRollout("/rollouts/"+id, "planned")
		w.confirm(id, options)
		w.steer(w.clients["approver"], id, "approve")
		return id
	}
	w.finished = carryOut("id:web-owing", nil)
	w.unsettled = carryOut("id:web-sick-*", estateBody{"health_hook": "health", "canary": 0, "wave_percent": 100, "failure_budget": sickMinions})
	apptest.Eventually(t, "a reboot to be owed, and the sick minions to be unsettled", func() bool {
		return strings.Contains(w.admin.Get("/rollouts/"+w.finished).Body, "Plan 1 reboot") &&
			strings.Count(w.admin.Get("/api/rollouts/"+w.unsettled).Body, `"unsettled":true`) == sickMinions
	})
	w.post(w.admin, "/api/freezes", estateBody{"reason": "The walk", "everyone": true, "from": w.Now().Add(-time.Hour), "until": w.Now().Add(48 * time.Hour)})
	w.Stop()
	return w
}

func (w routeWalk) confirm(id string, options estateBody) {
	order := estateBody{"change_reference": "CHG-1", "confirm_real_apply": true}
	if options != nil {
		order["options"] = options
	}
	w.admin.JSON(http.MethodPost, "/api/rollouts/"+id+"/apply", order).Want(http.StatusAccepted)
}

func (w routeWalk) steer(client *webtest.Client, id, action string) {
	client.JSON(http.MethodPost, "/api/rollouts/"+id+"/"+action, nil).Want(http.StatusOK)
}

func (w routeWalk) spare(prefix string) string {
	w.used[prefix]++
	return fmt.Sprint(prefix, w.used[prefix]-1)
}

// prepare returns who sends a request as role, and things for which it succeeds.
func (w routeWalk) prepare(role string, rule routeRule) (*webtest.Client, estateThings) {
	client, things := w.clients[role], w.renewed(role, rule)
	switch rule.given {
	case "", "reading", "unaudited":
	case "own", "enrolling", "enrolled", "halfway":
		client = w.newUser(role, rule.given, things)
	case "planned", "confirmed", "scheduled", "paused":
		things["rollout"] = w.newRollout(rule.given)
		things["confirmed"] = things["rollout"]
	case "unsettled":
		things["rollout"], things["minion"] = w.unsettled, w.spare("web-sick-")
	case "finished":
		things["rollout"] = w.finished
	case "patched":
		things["rollout"], things["minion"] = w.finished, "web-owing"
	case "going-back":
		things["rollout"] = w.post(w.admin, "/api/rollouts/"+w.finished+"/go-back", estateBody{})
		w.Run(w.t)
		w.admin.AwaitRollout("/rollouts/"+things["rollout"], "planned")
		w.Stop()
		// A version that is excluded already would leave no record.
		_, err := w.DB.Exec(w.t.Context(), "UPDATE exclusions SET until_at = from_at WHERE pattern LIKE '%=%'")
		apptest.Must(w.t, err)
	case "running":
		call := w.confirmed(estateBody{"target": "web-owing", "target_type": "list", "fun": "test.sleep", "args": []string{"3000"}})
		things["job"] = webtest.Decode[jobsapi.StartedJob](w.admin.JSON(http.MethodPost, "/api/run", call).Want(http.StatusAccepted)).JID
	case "bare":
		w.upload(w.admin, things, w.fresh(), w.spare("web-bare-"))
	case "other-enrolled":
		other := estateThings{}
		w.newUser("viewer", "enrolled", other)
		things["user"] = other["me"]
	case "disabled":
		w.admin.JSON(http.MethodPatch, "/api/users/"+things["user"], estateBody{"disabled": true}).Want(http.StatusOK)
	case "inactive":
		client.JSON(http.MethodPost, "/api/recurrences/"+things["recurrence"]+"/pause", nil).Want(http.StatusOK)
	case "approvable", "approved":
		owner := w.clients["operator"]
		if role == estateScoped {
			owner = w.newUser(role, "own", estateThings{})
		}
		w.create("recurrence", owner, things, w.fresh())
		if rule.given == "approved" {
			w.admin.JSON(http.MethodPost, "/api/recurrences/"+things["recurrence"]+"/approve", nil).Want(http.StatusOK)
		}
	case "trial":
		w.admin.JSON(http.MethodPost, "/api/settings/feeds/use", estateBody{"use": "trial"}).Want(http.StatusOK)
	case "missed":
		// Missing a report takes a week, which would end every session and plan.
		things["day"] = w.Now().UTC().Format(time.DateOnly)
		_, err := w.DB.Exec(w.t.Context(), "INSERT INTO missed_reports (schedule_id, day) VALUES ($1::text::bigint, $2::text::date)", things["schedule"], things["day"])
		apptest.Must(w.t, err)
	default:
		w.t.Fatalf("%s: the walk cannot prepare @%s", rule, rule.given)
	}
	return client, things
}

// renewed makes anew what the request may use up, or may only reach as its owner.
func (w routeWalk) renewed(role string, rule routeRule) estateThings {
	things, names := maps.Clone(w.visible), rule.names()
	usesUp := func(some ...string) bool {
		return rule.writes() && slices.ContainsFunc(some, func(name string) bool { return slices.Contains(names, name) })
	}
	if usesUp("key", "batch", "offer") {
		w.pickKey(things, w.spare("web-new-"))
	}
	if usesUp("twin") {
		w.pickTwin(things, w.spare("web-twin-"))
	}
	if usesUp("groupname") {
		w.create("group", w.admin, things, w.fresh())
	}
	for name, right := range map[string]string{"batch": "reject:key", "recurrence": "plan:patch", "preset": "plan:patch", "command": "execute:salt"} {
		if slices.Contains(names, name) && slices.Contains(routeRights()[role], right) {
			w.create(name, w.clients[role], things, w.fresh())
		}
	}
	for _, name := range []string{"schedule", "user", "session", "token", "role", "destination", "group", "exclusion", "mirror", "window", "freeze", "onboarding", "policy", "exemption"} {
		if usesUp(name) {
			w.create(name, w.admin, things, w.fresh())
		}
	}
	return things
}

// newUser signs in a user who has role, and takes them as far towards a second factor as given says.
func (w routeWalk) newUser(role, given string, things estateThings) *webtest.Client {
	things["me"] = w.fresh()
	_, err := w.Accounts.Provision(w.t.Context(), account.LocalUser{Username: things["me"], Password: apptest.Password, Roles: []string{role}})
	apptest.Must(w.t, err)
	client := webtest.NewClient(w.t, w.url)
	if client.SignIn(things["me"], apptest.Password); given == "own" {
		return client
	}
	secret := webtest.Decode[accountapi.Enrolment](client.JSON(http.MethodPost, "/api/auth/second-factor/enrolment", nil).Want(http.StatusOK)).Secret
	// It is a period ahead, so that it lasts for over a minute.
	things["code"], err = totp.GenerateCode(secret, w.Now().Add(30*time.Second))
	if apptest.Must(w.t, err); given == "enrolling" {
		return client
	}
	enabled := client.JSON(http.MethodPost, "/api/auth/second-factor", estateBody{"password": apptest.Password, "code": things["code"]}).Want(http.StatusOK)
	if things["code"] = webtest.Decode[accountapi.RecoveryCodes](enabled).Codes[0]; given == "enrolled" {
		return client
	}
	client = webtest.NewClient(w.t, w.url)
	client.JSON(http.MethodPost, "/api/auth/login", estateBody{"username": things["me"], "password": apptest.Password}).Want(http.StatusUnauthorized, "second_factor_required")
	return client
}

// newRollout plans one, and takes it as far as given says.
func (w routeWalk) newRollout(given string) string {
	id := w.post(w.admin, "/api/rollouts", estateBody{"minion_ids": []string{"web-1"}})
	w.Run(w.t)
	w.admin.AwaitRollout("/rollouts/"+id, "planned")
	if w.Stop(); given == "planned" {
		return id
	}
	if w.confirm(id, nil); given == "confirmed" {
		return id
	}
	if w.steer(w.clients["approver"], id, "approve"); given == "paused" {
		w.steer(w.admin, id, "pause")
	}
	return id
}
