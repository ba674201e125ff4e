package api

func (a *API) registerSettings() {}
