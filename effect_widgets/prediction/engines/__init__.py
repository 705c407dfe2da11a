"""Engines, which compute the predictions of a model for given rows with given columns overwritten."""
