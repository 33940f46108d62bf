"""The observer's inner loops, written so that LLVM vectorises them across cells."""

import math

import numpy as np

from scenesim.geometry.arrays import Floats
from scenesim.jit import inline, kernel

BLOCK = 96  # cells factorised side by side
NEGLIGIBLE = -60.0  # log of a mass, relative to the largest, that counts as zero


@kernel
def log_likelihoods(
    terms: Floats,
    variances: Floats,
    roots: Floats,
    residuals: Floats,
    thetas: Floats,
    out: Floats,
) -> None:
    """Write log N(r; 0, A S A' + R) for each trial and cell.

    A is `terms` (3, k, 6), and r is `residuals` (trials, 3, k), each weighted by (1, chi, ups).
    `roots` (trials or 1, k, k) are Cholesky factors of R; `thetas` is (trials or 1, 2, cells).
    Trials that share R and the cells share the factors of that covariance, which are most of the
    work.
    """
    size, cells = terms.shape[1], out.shape[1]
    lower, diagonal = np.empty((size, size, BLOCK)), np.empty((size, BLOCK))
    vector, weight, gain = np.empty((size, BLOCK)), np.empty(BLOCK), np.empty(BLOCK)
    squares, log_determinant = np.empty(BLOCK), np.empty(BLOCK)
    together = max(len(out), 1) if len(roots) == 1 and len(thetas) == 1 else 1
    for first in range(0, len(out), together):
        root, theta = roots[first % len(roots)], thetas[first % len(thetas)]
        for start in range(0, cells, BLOCK):
            count = min(BLOCK, cells - start)
            chi, ups = theta[0, start : start + count], theta[1, start : start + count]
            _factorize(terms, variances, root, chi, ups, lower, diagonal, vector, weight, gain)

            determinant = weight
            _fill(determinant, (2 * math.pi) ** size, count)
            for i in range(size):
                variance = diagonal[i]
                for c in range(count):
                    determinant[c] *= variance[c]
                    variance[c] = 1 / variance[c]
            for c in range(count):
                log_determinant[c] = math.log(determinant[c])

            for trial in range(first, first + together):
                _fill(squares, 0.0, count)
                for i in range(size):
                    row, precision = vector[i], diagonal[i]
                    _affine(row, residuals[trial, :, i], chi, ups, count)
                    _eliminate(row, lower[i], vector[:i], count)
                    for c in range(count):
                        squares[c] += row[c] * row[c] * precision[c]
                results = out[trial, start:]
                for c in range(count):
                    results[c] = -0.5 * (squares[c] + log_determinant[c])


@kernel
def motions(
    terms: Floats,
    variances: Floats,
    roots: Floats,
    residuals: Floats,
    thetas: Floats,
    means: Floats,
    spreads: Floats,
) -> None:
    """Write the mean of the motion given r, (trials, 6, cells), and a root of its covariance.

    The arguments are those of `log_likelihoods`, but the motion itself follows r in six more rows
    of `terms` and `roots`. The last six rows of L D L' then describe the motion given r.
    `spreads` is (trials or 1, 6, 6, cells), and starts as zeros.
    """
    size, known, cells = terms.shape[1], residuals.shape[2], means.shape[2]
    lower, diagonal = np.empty((size, size, BLOCK)), np.empty((size, BLOCK))
    vector, weight, gain = np.empty((size, BLOCK)), np.empty(BLOCK), np.empty(BLOCK)
    together = max(len(means), 1) if len(spreads) == 1 else 1
    for first in range(0, len(means), together):
        root, theta = roots[first % len(roots)], thetas[first % len(thetas)]
        for start in range(0, cells, BLOCK):
            count = min(BLOCK, cells - start)
            chi, ups = theta[0, start : start + count], theta[1, start : start + count]
            _factorize(terms, variances, root, chi, ups, lower, diagonal, vector, weight, gain)

            for j in range(6):
                sd, variance = spreads[first, j, j, start:], diagonal[known + j]
                for c in range(count):
                    sd[c] = math.sqrt(variance[c])
                for i in range(j + 1, 6):
                    row, factor = spreads[first, i, j, start:], lower[known + i, known + j]
                    for c in range(count):
                        row[c] = factor[c] * sd[c]

            for trial in range(first, first + together):
                for i in range(known):
                    _affine(vector[i], residuals[trial, :, i], chi, ups, count)
                    _eliminate(vector[i], lower[i], vector[:i], count)
                for i in range(6):
                    row, mean = vector[known + i], means[trial, i, start:]
                    _fill(row, 0.0, count)
                    _eliminate(row, lower[known + i], vector[:known], count)
                    for c in range(count):
                        mean[c] = -row[c]


@inline
def _factorize(
    terms: Floats,
    variances: Floats,
    root: Floats,
    chi: Floats,
    ups: Floats,
    lower: Floats,
    diagonal: Floats,
    vector: Floats,
    weight: Floats,
    gain: Floats,
) -> None:
    """Write L and D of A S A' + R for each cell. The last three arrays are room to work in.

    Each motion enters as a rank-one update of L D L' (Gill, Golub, Murray and Saunders 1974),
    which stays accurate when R is far too small to survive being added to A S A'.
    """
    size, count = len(root), len(chi)
    for j in range(size):
        _fill(diagonal[j], root[j, j] ** 2, count)
        for i in range(j + 1, size):
            _fill(lower[i, j], root[i, j] / root[j, j], count)
    for motion in range(6):
        _fill(weight, variances[motion], count)
        for i in range(size):
            _affine(vector[i], terms[:, i, motion], chi, ups, count)
        for j in range(size):
            pivot, old = vector[j], diagonal[j]
            for c in range(count):
                new = old[c] + weight[c] * pivot[c] * pivot[c]
                ratio = weight[c] / new
                gain[c], weight[c], old[c] = ratio * pivot[c], ratio * old[c], new
            for i in range(j + 1, size):
                row, factor = vector[i], lower[i, j]
                for c in range(count):
                    row[c] -= pivot[c] * factor[c]
                    factor[c] += gain[c] * row[c]


@inline
def _eliminate(row: Floats, factors: Floats, pivots: Floats, count: int) -> None:
    """Take from `row` what the earlier rows explain: one step of solving with L."""
    for j in range(len(pivots)):
        pivot, factor = pivots[j], factors[j]
        for c in range(count):
            row[c] -= pivot[c] * factor[c]


@inline
def _fill(out: Floats, value: float, count: int) -> None:
    for c in range(count):
        out[c] = value


@inline
def _affine(out: Floats, terms: Floats, chi: Floats, ups: Floats, count: int) -> None:
    constant, per_chi, per_ups = terms[0], terms[1], terms[2]
    for c in range(count):
        out[c] = constant + per_chi * chi[c] + per_ups * ups[c]


@kernel
def normalize(
    values: Floats, log_prior: Floats, by_slant: Floats, by_tilt: Floats, log_evidence: Floats
) -> None:
    """Turn log likelihoods (trials, slants, tilts) into masses in place, and write marginals."""
    slants, tilts = log_prior.shape
    ones = np.ones(tilts)
    for trial in range(len(values)):
        mass, columns = values[trial], by_tilt[trial]
        _fill(columns, -np.inf, tilts)
        for i in range(slants):
            row, prior = mass[i], log_prior[i]
            for j in range(tilts):
                row[j] += prior[j]
                columns[j] = row[j] if row[j] > columns[j] else columns[j]
        peak = columns.max()
        _fill(columns, 0.0, tilts)
        cells = mass.reshape(-1)
        for c in range(len(cells)):
            cells[c] = _exp(cells[c] - peak)
        np.dot(mass, ones, by_slant[trial])
        total = by_slant[trial].sum()
        log_evidence[trial], share = peak + math.log(total), 1 / total
        for i in range(slants):
            row = mass[i]
            by_slant[trial, i] *= share
            for j in range(tilts):
                row[j] *= share
                columns[j] += row[j]


@inline
def _exp(x: float) -> float:
    """Return exp(x) for x <= 0, to 1e-12 where it matters. Unlike libm's, it vectorises."""
    y = (x if x > NEGLIGIBLE else NEGLIGIBLE) * (1 / 512)
    square = y * y
    high = (1 / 24 + y * (1 / 120)) + square * (1 / 720 + y * (1 / 5040))
    y = (1 + y) + square * ((1 / 2 + y * (1 / 6)) + square * high)
    for _ in range(9):
        y *= y
    return y if x > NEGLIGIBLE else 0.0
