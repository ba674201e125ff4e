package api

func (a *API) registerJobs() {}
