"""Arrays in, estimates out: risk sets, likelihoods, solvers and concordance."""
