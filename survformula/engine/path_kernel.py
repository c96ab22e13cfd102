"""The compiled core of the elastic net: Newton's method on the non-zero coefficients.

With the signs of the non-zero coefficients known, the objective is smooth. So we keep a Cholesky
factor of its curvature over them, add a column to it when a zero coefficient is pulled harder than
its penalty holds, and drop one when a step reaches zero. The gradient is always exact, so the factor
may be that of an earlier step of the path; it is renewed when its *debt* of slow steps
has cost as much as that.

A cross-validation evaluates the likelihood some ten thousand times, which on a few hundred rows
takes microseconds here and far longer through `partial.py`. The two share their risk sets and the
sums of u and f that are explained there.
"""

from typing import NamedTuple

import numpy as np

from survformula.arrays import Bools, Floats, Ints
from survformula.engine.compiled import compiled, subroutine

# The optimality conditions hold to this share of the penalty's slope, plus this share of the events' weight.
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 1e-6, 3e-8
ROUNDING = 1e-12
_MOST_STEPS, _MOST_HALVINGS = 1000, 30
_LEAST_PIVOT = 1e-10
_CACHED_COLUMNS = 16


class Cases(NamedTuple):
    """A row's range of nodes is one or two *runs*, each from the start of a segment of places.

    So every sum over risk sets is a running sum within the segments, and nothing is subtracted.
    """

    head: Ints  # by row, the last place of its first run; the very last place stands for no run
    tail: Ints  # the same for its second run, or -1
    dies_at: Ints  # by row, the node of its event, if it has one
    weight: Floats
    death: Floats  # the weight of an event, else 0
    offset: Floats
    node: Ints  # by place, but for the very last
    opens: Bools  # whether the place begins a segment
    deaths: Floats  # by node
    ties: Ints  # by node, the number of Efron's steps
    tolerance: float


class Features(NamedTuple):
    """Columns `(base[plus] - base[minus]) * scale`, with their shares of the two penalties."""

    plus: Ints
    minus: Ints
    scale: Floats
    lasso: Floats
    ridge: Floats


class ActiveSystem(NamedTuple):
    """The Cholesky factor of the curvature over the `active` features, and the risks behind it."""

    upper: Floats
    active: Ints
    by_row: Floats
    by_node: Floats


@subroutine
def _to_nodes(cases: Cases, values: Floats) -> tuple[Floats, Floats]:
    """Each node's sum over its risk set and over its deaths."""
    sums, own, places = np.zeros(len(cases.ties)), np.zeros(len(cases.ties)), np.zeros(len(cases.node) + 1)
    for i in range(len(values)):
        own[np.uintp(cases.dies_at[i])] += values[i] * (cases.death[i] > 0)
        places[np.uintp(cases.head[i])] += values[i]
        if cases.tail[i] >= 0:
            places[np.uintp(cases.tail[i])] += values[i]
    running = 0.0
    for place in range(len(cases.node) - 1, -1, -1):
        running += places[place]
        sums[np.uintp(cases.node[place])] += running
        if cases.opens[place]:
            running = 0.0
    return sums, own


@subroutine
def _to_rows(cases: Cases, values: Floats, relief: Floats, risk: Floats, out: Floats) -> None:
    """Each row's risk times its sum over its nodes, less the `relief` of the node at which it dies."""
    places, running = np.zeros(len(cases.node) + 1), 0.0
    for place in range(len(cases.node)):
        running = values[np.uintp(cases.node[place])] + (0.0 if cases.opens[place] else running)
        places[place] = running
    for i in range(len(out)):
        total = places[np.uintp(cases.head[i])] - relief[np.uintp(cases.dies_at[i])] * (cases.death[i] > 0)
        if cases.tail[i] >= 0:
            total += places[np.uintp(cases.tail[i])]
        out[i] = risk[i] * total


@subroutine
def _evaluate(cases: Cases, eta: Floats, by_row: Floats, by_node: Floats) -> float:
    """The log-likelihood. Fills `by_row` (risk, expected, residual) and `by_node` (S, uu, uuf, uuff)."""
    low, high, loglik = np.inf, -np.inf, 0.0
    for i in range(len(eta)):
        value = eta[i] + cases.offset[i]
        low, high = value if value < low else low, value if value > high else high
    for i in range(len(eta)):
        value = eta[i] + cases.offset[i] - (low + high) / 2
        by_row[0, i] = cases.weight[i] * np.exp(value)
        loglik += cases.death[i] * value
    totals, own = _to_nodes(cases, by_row[0])
    for k in range(len(totals)):
        total, count = totals[k], cases.ties[k]
        loglik -= cases.deaths[k] * np.log(total)
        each = u_sum = uu = cases.deaths[k] / count
        uf = uuf = uuff = 0.0
        share, product = own[k] / total, 1.0
        for tie in range(1, count):
            f = tie / count
            u = 1 / (1 - f * share)
            product *= u
            if tie % 16 == 0 or tie == count - 1:
                loglik, product = loglik + each * np.log(product), 1.0
            u_sum, uf = u_sum + each * u, uf + each * u * f
            uu, uuf, uuff = uu + each * u * u, uuf + each * u * u * f, uuff + each * u * u * f * f
        by_node[0, k], by_node[1, k], by_node[2, k], by_node[3, k] = total, uu, uuf, uuff
        totals[k], own[k] = u_sum / total, uf / total
    _to_rows(cases, totals, own, by_row[0], by_row[1])
    for i in range(len(eta)):
        by_row[2, i] = cases.death[i] - by_row[1, i]
    return loglik


@subroutine
def _bend(cases: Cases, by_row: Floats, by_node: Floats, columns: Floats) -> None:
    """Multiply each of `columns` by the negative Hessian of the rows' log-hazards, in place."""
    work = np.empty(columns.shape[1])
    for j in range(len(columns)):
        for i in range(len(work)):
            work[i] = by_row[0, i] * columns[j, i]
        sums, own = _to_nodes(cases, work)
        for k in range(len(sums)):
            mean, own_mean = sums[k] / by_node[0, k], own[k] / by_node[0, k]
            sums[k] = (by_node[1, k] * mean - by_node[2, k] * own_mean) / by_node[0, k]
            own[k] = (by_node[2, k] * mean - by_node[3, k] * own_mean) / by_node[0, k]
        _to_rows(cases, sums, own, by_row[0], work)
        for i in range(len(work)):
            columns[j, i] = by_row[1, i] * columns[j, i] - work[i]


@compiled
def evaluate(cases: Cases, etas: Floats, by_row: Floats, by_node: Floats, logliks: Floats) -> None:
    """The log-likelihood of each row of `etas`. `by_row` and `by_node` are left at the last one."""
    for j in range(len(etas)):
        logliks[j] = _evaluate(cases, etas[j], by_row, by_node)


@compiled
def bend(cases: Cases, by_row: Floats, by_node: Floats, columns: Floats) -> None:
    _bend(cases, by_row, by_node, columns)


@subroutine
def _add(target: Floats, source: Floats, multiple: float) -> None:
    for i in range(len(target)):
        target[i] += multiple * source[i]


@subroutine
def _append(factor: Floats, begin: int, end: int, cross: Floats) -> None:
    """Extend the factor by some columns. One that adds nothing gets a long step, which zeroes another."""
    for c in range(begin, end):
        factor[c, c] = _LEAST_PIVOT * (cross[c - begin, c] + 1e-4)
    for low in range(begin, end, _CACHED_COLUMNS):
        high = low + _CACHED_COLUMNS if low + _CACHED_COLUMNS < end else end
        for a in range(high):
            if a >= low:
                left = cross[a - begin, a]
                factor[a, a] = np.sqrt(left if left > factor[a, a] else factor[a, a])
            for c in range(low if a < low else a + 1, high):
                factor[a, c] = cross[c - begin, a] / factor[a, a]
                _add(cross[c - begin, a + 1 : c + 1], factor[a, a + 1 : c + 1], -factor[a, c])


@subroutine
def _remove(factor: Floats, size: int, place: int, halfway: Floats) -> None:
    """Take a column out, and make the factor triangular again by rotations, which `halfway` follows."""
    for a in range(size):
        row = factor[a, (place if a <= place else a - 1) : size]
        for b in range(len(row) - 1):
            row[b] = row[b + 1]
    for a in range(place, size - 1):
        upper, lower = factor[a, a : size - 1], factor[a + 1, a : size - 1]
        length = np.sqrt(upper[0] * upper[0] + lower[0] * lower[0])
        cos, sin = upper[0] / length, lower[0] / length
        halfway[a], halfway[a + 1] = (
            cos * halfway[a] + sin * halfway[a + 1],
            cos * halfway[a + 1] - sin * halfway[a],
        )
        for b in range(len(upper)):
            upper[b], lower[b] = cos * upper[b] + sin * lower[b], cos * lower[b] - sin * upper[b]


@subroutine
def _step(factor: Floats, size: int, active: Ints, slope: Floats, pull: Floats, coef: Floats) -> int:
    """Move `coef` to the quadratic model's minimum, dropping what reaches 0; gives the new size."""
    halfway, move = np.empty(size), np.empty(size)
    for a in range(size):
        halfway[a] = pull[active[a]] - slope[active[a]]
    for a in range(size):
        halfway[a] /= factor[a, a]
        _add(halfway[a + 1 :], factor[a, a + 1 : size], -halfway[a])
    blocker = size
    while blocker >= 0:
        reach, blocker = 1.0, -1
        for a in range(size - 1, -1, -1):
            move[a] = (halfway[a] - np.dot(factor[a, a + 1 : size], move[a + 1 : size])) / factor[a, a]
            if move[a] * slope[active[a]] < 0 and -coef[active[a]] / move[a] <= reach:
                reach, blocker = -coef[active[a]] / move[a], a
        for a in range(size):
            coef[active[a]] = 0.0 if a == blocker else coef[active[a]] + reach * move[a]
            halfway[a] *= 1 - reach
        for a in range(size - 1, -1, -1):
            if coef[active[a]] * slope[active[a]] <= 0 and move[a] * slope[active[a]] < 0:
                coef[active[a]] = 0.0
                _remove(factor, size, a, halfway)
                size -= 1
                for b in range(a, size):
                    active[b] = active[b + 1]
    return size


@subroutine
def _linear_predictor(base: Floats, features: Features, coef: Floats) -> Floats:
    """The last row of `base` is 0."""
    shares, eta = np.zeros(len(base)), np.zeros(base.shape[1])
    for j in range(len(coef)):
        if coef[j] != 0:
            shares[features.plus[j]] += coef[j] * features.scale[j]
            shares[features.minus[j]] -= coef[j] * features.scale[j]
    for k in range(len(base) - 1):
        if shares[k] != 0:
            _add(eta, base[k], shares[k])
    return eta


@subroutine
def _penalty(features: Features, coef: Floats) -> float:
    total = 0.0
    for j in range(len(coef)):
        if coef[j] != 0:
            total += features.lasso[j] * np.abs(coef[j]) + features.ridge[j] * coef[j] * coef[j] / 2
    return total


@subroutine
def _check(
    features: Features, lam: float, tolerance: float, gradient: Floats, coef: Floats, state: Floats
) -> tuple[bool, float]:
    """Whether `coef` is optimal, and by how much at most a non-zero coefficient breaks its condition.

    Fills `state`: the smooth part's pull, the lasso's slope, and the excess of a zero coefficient.
    """
    optimal, unsettled = True, 0.0
    for j in range(len(coef)):
        hold, spring = lam * features.lasso[j], lam * features.ridge[j] * coef[j]
        pull = (gradient[features.plus[j]] - gradient[features.minus[j]]) * features.scale[j] - spring
        slope = hold if (pull if coef[j] == 0 else coef[j]) > 0 else -hold
        excess = np.abs(pull) - hold if coef[j] == 0 else np.abs(pull - slope)
        excess -= RELATIVE_TOLERANCE * (hold + np.abs(spring)) + tolerance
        state[0, j], state[1, j], state[2, j] = pull, slope, excess if coef[j] == 0 else 0.0
        optimal &= excess <= 0
        unsettled = excess if coef[j] != 0 and excess > unsettled else unsettled
    return optimal, unsettled


@compiled
def count_pulled(features: Features, lam: float, tolerance: float, gradient: Floats, pull: Floats) -> int:
    """How many features are pulled harder than the lasso holds; fills in the size of each `pull`."""
    count = 0
    for j in range(len(pull)):
        pull[j] = np.abs(gradient[features.plus[j]] - gradient[features.minus[j]]) * features.scale[j]
        count += pull[j] > lam * features.lasso[j] * (1 + RELATIVE_TOLERANCE) + tolerance
    return count


@subroutine
def _most_pulled(features: Features, zero_row: int, excess: Floats, least: float) -> int:
    """The zero coefficient that most breaks its condition, or -1 if none does by over `least`.

    It is struck off with any log-ratio that shares a part, which is probably pulled for the same reason.
    """
    found, most = -1, least
    for j in range(len(excess)):
        if excess[j] > most:
            found, most = j, excess[j]
    upper, lower = features.plus[found], features.minus[found]
    lower = upper if lower == zero_row else lower
    for j in range(len(excess)):
        plus, minus = features.plus[j], features.minus[j]
        excess[j] *= (plus != upper) & (plus != lower) & (minus != upper) & (minus != lower)
    return found


@subroutine
def _extend(
    cases: Cases, base: Floats, features: Features, lam: float, factor: ActiveSystem, begin: int, end: int
) -> None:
    """Bring the active features from `begin` to `end` into the factor."""
    bent = np.empty((end - begin, base.shape[1]))
    for a in range(begin, end):
        j = factor.active[a]
        for i in range(base.shape[1]):
            bent[a - begin, i] = (base[features.plus[j], i] - base[features.minus[j], i]) * features.scale[j]
    _bend(cases, factor.by_row, factor.by_node, bent)
    by_base, cross = np.dot(bent, base.T), np.empty((end - begin, end))
    for a in range(begin, end):
        row = by_base[a - begin]
        for b in range(a + 1):
            j = factor.active[b]
            cross[a - begin, b] = (row[features.plus[j]] - row[features.minus[j]]) * features.scale[j]
        cross[a - begin, a] += lam * features.ridge[factor.active[a]]
    _append(factor.upper, begin, end, cross)


@compiled
def descend(
    cases: Cases,
    base: Floats,
    features: Features,
    lambdas: Floats,
    coefs: Floats,
    out: Floats,
    factor: ActiveSystem,
    size: int,
    debt: float,
) -> tuple[int, int, float]:
    """Solve for each lambda in turn; gives how many were solved, and the factor's new `size` and `debt`.

    `coefs` holds the start, and then a row for each solution; `out` gets each one's residuals, and then
    its log-likelihood. It stops early if more coefficients would be non-zero than the factor has room for.
    """
    n, width, room = base.shape[1], coefs.shape[1], len(factor.active)
    by_row, by_node, state = np.empty((3, n)), np.empty((4, len(cases.ties))), np.empty((3, width))
    coef = coefs[0]
    eta = _linear_predictor(base, features, coef)
    loglik = _evaluate(cases, eta, by_row, by_node)
    gradient = np.dot(base, by_row[2])
    for done in range(len(lambdas)):
        lam = lambdas[done]
        for steps in range(_MOST_STEPS + 1):
            optimal, unsettled = _check(features, lam, cases.tolerance, gradient, coef, state)
            if optimal:
                break
            if steps == _MOST_STEPS:
                return done, size, debt
            debt += steps > 2
            begin = size
            if debt > size / 12 + 2:
                begin, size, debt = 0, 0, 0.0
                _evaluate(cases, eta, factor.by_row, factor.by_node)
                for j in range(width):
                    if size < room and (coef[j] != 0 or (state[1, j] == 0 and state[2, j] > 0)):
                        factor.active[size], state[2, j] = j, 0.0
                        size += 1
            # A smaller excess than the active features' may vanish once they have moved.
            for _ in range(3 + size // 24):
                j = _most_pulled(features, len(base) - 1, state[2], unsettled)
                if size == room or j < 0:
                    break
                factor.active[size] = j
                size += 1
            if size == room < width:
                return done, size, debt
            if size > begin:
                _extend(cases, base, features, lam, factor, begin, size)
            trial = np.empty(width)
            for j in range(width):
                trial[j] = coef[j]
            size = _step(factor.upper, size, factor.active, state[1], state[0], trial)
            least = loglik - lam * _penalty(features, coef) - ROUNDING * (1 + np.abs(loglik))
            for halvings in range(_MOST_HALVINGS + 1):
                eta = _linear_predictor(base, features, trial)
                loglik = _evaluate(cases, eta, by_row, by_node)
                if least <= loglik - lam * _penalty(features, trial) < np.inf:
                    break
                if halvings == _MOST_HALVINGS:
                    return done, size, debt
                debt = np.inf
                for j in range(width):
                    trial[j] = (trial[j] + coef[j]) / 2
            coef, gradient = trial, np.dot(base, by_row[2])
        for j in range(width):
            coefs[done + 1, j] = coef[j]
        for i in range(n):
            out[done, i] = by_row[2, i]
        out[done, n] = loglik
    return len(lambdas), size, debt
