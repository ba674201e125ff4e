package soak_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/test/soak"
)

// changeKeys presents one new key after another, accepts or rejects it, and deletes it.
func (r *run) changeKeys(ctx context.Context, desk int, random *rand.Rand) {
	for serial := 0; r.enough.Err() == nil; serial++ {
		id := fmt.Sprintf("key-%d-%d", desk, serial)
		r.sim(id).Add(saltsim.Minion{ID: id, Key: saltsim.Pending, Synced: true})
		if random.IntN(2) == 0 {
			r.changeKey(ctx, id, "accept", saltsim.Accepted)
		} else {
			r.changeKey(ctx, id, "reject", saltsim.Rejected)
		}
		r.changeKey(ctx, id, "delete", saltsim.Deleted)
	}
}

// changeKey asks both replicas at once, again and again, until the master has the key where it belongs.
func (r *run) changeKey(ctx context.Context, id, verb string, wanted saltsim.KeyState) {
	method, path := http.MethodPost, "/api/keys/"+id+"/"+verb
	if verb == "delete" {
		method, path = http.MethodDelete, "/api/keys/"+id
	}
	for began := time.Now(); sleep(ctx, 2*time.Second); {
		for range r.user.doubleClick(ctx, method, path, nil) {
			r.keep(func(e *soak.Evidence) { e.KeyClaims = append(e.KeyClaims, verb+" "+id) })
		}
		r.tally.stood(verb+" "+id, began)
		if minion, _ := r.sim(id).Minion(id); minion.Key == wanted {
			return
		}
	}
	r.t.Errorf("could never %s the key of %s", verb, id)
}
