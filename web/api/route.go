package api

import "net/http"

// Route describes an operation.
type Route struct {
	method, path, id, summary, description string
	// status is the status of success, if it is not 200, or 204 for no body.
	status          int
	public, unready bool
}

// Get is a route that reads.
func Get(path, id, summary string) Route {
	return Route{method: http.MethodGet, path: path, id: id, summary: summary}
}

// Post is a route that makes or does something.
func Post(path, id, summary string) Route {
	return Route{method: http.MethodPost, path: path, id: id, summary: summary}
}

// Put is a route that replaces something, and takes If-Match.
func Put(path, id, summary string) Route {
	return Route{method: http.MethodPut, path: path, id: id, summary: summary}
}

// Patch is a route that changes some fields, and takes If-Match.
func Patch(path, id, summary string) Route {
	return Route{method: http.MethodPatch, path: path, id: id, summary: summary}
}

// Delete is a route that removes something.
func Delete(path, id, summary string) Route {
	return Route{method: http.MethodDelete, path: path, id: id, summary: summary}
}

// Described adds what the summary and the fields leave unsaid.
func (r Route) Described(description string) Route {
	r.description = description
	return r
}

// Created makes success a 201.
func (r Route) Created() Route {
	r.status = http.StatusCreated
	return r
}

// Accepted makes success a 202.
func (r Route) Accepted() Route {
	r.status = http.StatusAccepted
	return r
}

// Public makes the route need no sign-in.
func (r Route) Public() Route {
	r.public = true
	return r
}

// Unready opens the route to a user who must first change their password or set up a second factor.
func (r Route) Unready() Route {
	r.unready = true
	return r
}
