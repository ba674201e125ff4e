// Package salt is a guarded client for salt-api (rest_cherrypy).
//
// A [Master] holds one session. All work goes through narrow handles on it:
// [Reader], [KeyWriter], [Scanner], [Applier], [Killer] and [Raw]. Each handle has
// a fixed policy, which is checked before the login and again by its transport
// on the exact bytes sent.
//
// One minion's failure is never an error: it is a [Result] with a [Failure].
// An error concerns the whole request, and [MayHaveReached] says whether that
// request can have run. docs/safety.md gives the rules and the reasons.
package salt
