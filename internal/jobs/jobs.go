// Package jobs keeps the history of Salt jobs and runs ad hoc calls.
package jobs

import "github.com/saltern/saltern/internal/fleet"

// Service records and runs jobs.
type Service struct {
	fleet.Parts
	fleet *fleet.Service
}

// NewService returns the service and registers its background tasks.
func NewService(snapshot *fleet.Service) *Service {
	return &Service{snapshot.Parts, snapshot}
}
