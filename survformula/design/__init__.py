"""Blocks, response, strata, weights and offset: all that a likelihood needs."""
