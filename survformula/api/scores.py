"""Scores of a fit's predicted risks at given times."""

from survformula.api.concordance import concordance as concordance
