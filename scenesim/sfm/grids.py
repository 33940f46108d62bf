"""Grids over slant and tilt. Angles are in radians, and tilt is where the surface recedes."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Annotated

import numpy as np
from numpy.polynomial import legendre
from pydantic import Field

from scenesim.geometry.arrays import Bools, Floats
from scenesim.settings import Number, Settings, Whole
from scenesim.sfm.frames import theta_from_radians

TURN = 2 * np.pi

# The highest terms of a marginal's series must be this small. Errors in read-outs are far smaller.
SLANT_TAIL = 3e-3
TILT_TAIL = 1e-3


@dataclass(frozen=True, eq=False)
class Grid:
    """Cells over the hemisphere of normals, each with one node. Tilt's edges span one turn."""

    slants: Floats
    slant_edges: Floats
    tilts: Floats
    tilt_edges: Floats
    shared: bool = False  # it serves many trials, so its weights are worth keeping
    spectral: bool = False  # Gauss-Legendre in slant and even in tilt

    @classmethod
    def of_midpoints(cls, slant_edges: Floats, tilt_edges: Floats, shared: bool = False) -> "Grid":
        return cls(midpoints(slant_edges), slant_edges, midpoints(tilt_edges), tilt_edges, shared)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.slants), len(self.tilts)

    @cached_property
    def theta(self) -> Floats:
        """The nodes in the model's frame, shape (slants, tilts, 2)."""
        return theta_from_radians(self.slants[:, None], self.tilts)

    @cached_property
    def log_solid_angle(self) -> Floats:
        """The log of each cell's weight in an integral over normals."""
        rings = np.sin(self.slants) * np.diff(self.slant_edges)
        return np.asarray(np.add.outer(np.log(rings), np.log(np.diff(self.tilt_edges))))

    @cached_property
    def _highest_terms(self) -> tuple[Floats, Floats]:
        polynomials = legendre.legvander(4 * self.slants / np.pi - 1, len(self.slants) - 1)
        phases = np.outer(self.tilts, len(self.tilts) // 2 - np.arange(3))
        highest = polynomials[:, -3:] * np.sqrt(2 * len(self.slants))
        return highest, np.hstack([np.cos(phases), np.sin(phases)])

    def resolves(self, by_slant: Floats, by_tilt: Floats) -> Bools:
        """Tell for which trials the Legendre and Fourier series of the marginals have died out."""
        slant_terms, tilt_terms = self._highest_terms
        return np.asarray(
            (np.abs(by_slant @ slant_terms).max(axis=1) < SLANT_TAIL)
            & (np.abs(by_tilt @ tilt_terms).max(axis=1) < TILT_TAIL)
        )


def midpoints(edges: Floats) -> Floats:
    return (edges[:-1] + edges[1:]) / 2


@lru_cache
def spectral_grid(slants: int, tilts: int) -> Grid:
    """Return a grid on which sums over a smooth posterior converge exponentially."""
    nodes, weights = legendre.leggauss(slants)
    slant_edges = np.append(0, np.cumsum(weights)) * np.pi / 4
    tilt_edges = np.linspace(0, TURN, tilts + 1)
    nodes = (nodes + 1) * np.pi / 4
    return Grid(nodes, slant_edges, midpoints(tilt_edges), tilt_edges, shared=True, spectral=True)


class PolarGrid(Settings):
    """A fixed grid of equal cells in slant and tilt. It is never checked for convergence."""

    slants: Annotated[Whole, Field(ge=2, le=4000)] = 90
    """The number of cells from 0° to 90°, up to 4,000."""
    tilts: Annotated[Whole, Field(ge=4, le=4000)] = 144
    """The number of cells in a full turn, up to 4,000."""
    tilt_deg: Number = 0
    """Where one edge of those cells lies."""


@lru_cache(maxsize=16)
def fixed_grid(settings: PolarGrid) -> Grid:
    tilt_edges = np.radians(settings.tilt_deg) + np.linspace(0, TURN, settings.tilts + 1)
    return Grid.of_midpoints(np.linspace(0, np.pi / 2, settings.slants + 1), tilt_edges, True)
