"""The R functions that formulas may call. Each module registers its own in ``registry.FUNCTIONS``."""

from survformula.formula.functions import bases, factors, indexing, maths, operators, summaries, vectors

__all__ = ["bases", "factors", "indexing", "maths", "operators", "summaries", "vectors"]
