package audit_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres/pgtest"
)

func TestAFloodOfRefusalsIsThinnedOutAndHidesNobodyElses(t *testing.T) {
	t.Parallel()
	db, now, reason := pgtest.New(t), time.Now(), fault.New(fault.Forbidden, "forbidden", "No.")
	// Each has a log of its own, as replicas do.
	refuse := func(actor permit.Actor, times int) (recorded int) {
		t.Helper()
		name := uuid.NewString()
		for i := range times {
			actor.Address = fmt.Sprint("2001:db8:", i, "::1")
			if err := audit.NewLog(db, func() time.Time { return now }, nil).Refuse(t.Context(), actor, audit.Action{Name: name}, reason); !errors.Is(err, reason) {
				t.Fatal(err)
			}
		}
		return apptest.Scalar[int](t, db, "SELECT count(*) FROM audit_log WHERE action = $1", name)
	}
	stranger, user := permit.Actor{Via: "sso"}, permit.Actor{UserID: uuid.New(), Session: uuid.New()}
	if got := refuse(stranger, 450); got != 102 {
		t.Errorf("%d of a stranger's refusals are recorded, want 100 and numbers 200 and 400", got)
	}
	if last := apptest.Scalar[string](t, db, "SELECT message FROM audit_log ORDER BY id DESC LIMIT 1"); !strings.HasPrefix(last, "No. This is refusal 400 ") || !strings.Contains(last, "number 800") {
		t.Errorf("the last says %q", last)
	}
	if got := refuse(user, 1010); got != 1000 {
		t.Errorf("%d of a user's refusals are recorded, want 1000", got)
	}
	for _, other := range []permit.Actor{{Via: "password"}, {Via: "password", UserID: user.UserID}, {UserID: uuid.New(), Token: uuid.New()}} {
		if refuse(other, 1) != 1 {
			t.Errorf("the refusal of %+v is hidden", other)
		}
	}
	if now = now.Add(24 * time.Hour); refuse(stranger, 3) != 3 {
		t.Error("the next day's refusals are hidden")
	}
}
