"""A piecewise-exponential fit as a statsmodels GLM."""
