import numpy as np
from helpers import assert_close

from survformula.engine.penalties import Penalty
from survformula.engine.smoothing import Smoothing


def test_the_start_ignores_the_basis_of_coordinates_that_are_penalised_alike():
    rng = np.random.default_rng(1)
    diagonals = np.array([[0, 0], [3, 0], [3, 0], [3, 0], [2, 1], [0, 5], [0, 5]], dtype=float)
    penalties = [Penalty(np.diag(diagonal)) for diagonal in diagonals.T]
    root = rng.normal(size=(7, 7))
    turn = np.eye(7)
    turn[1:4, 1:4] = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    turn[5:, 5:] = np.linalg.qr(rng.normal(size=(2, 2)))[0]
    one, other = (Smoothing(penalties, diagonals, x.T @ x).log_weights for x in (root, root @ turn))
    assert_close(one, other)
