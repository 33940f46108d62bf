"""Tables that speak of a whole target give its chance, and not that of its pixels.

A comparison allows 2% and 4 standard errors, so a right measure fails on about 1 seed in 1,000.
"""

import numpy as np
import pytest
from plain_theory import Slab
from samples import tiny, verdicts

import scenesim as ss
from scenesim.measures.gaps import THIN_NOTE, Gaps


def gaps_table(clutter, side, scenes, **gaps):
    viewer = {"resolution": [side, side], "iod": 0}
    return ss.compare(ss.run(tiny({"gaps": gaps}, clutter, viewer), scenes=scenes, workers=1))


def assert_agrees(table, truth):
    assert (np.abs(table["mean"] - truth) < 0.02 * np.array(truth) + 4 * table["sem"]).all()


@pytest.mark.parametrize("shape", ["disk", "square"])
def test_gaps_are_those_of_a_true_disk_down_to_the_least_radius(shape):
    """The objects are 3 pixels in radius at z = 4, and the targets 2.6 to 5.2."""
    clutter = {"shape": shape, "equivalent_radius": 0.01}
    comparison = gaps_table(clutter, 256, 150, depths=[2, 3, 4], ratios=[0.85])
    table = comparison["gaps"]
    truth = [Slab(shape, 0.01).gap(*cell) for cell in table[["z", "ratio"]].to_numpy()]
    assert_agrees(table, truth)
    assert (table["sem"] < 0.04 * table["mean"]).all()  # so that a bias of 20% would show
    assert verdicts(comparison) == {"consistent"}


def test_a_target_under_a_pixel_has_an_empty_cell_that_names_the_resolution_that_fills_it():
    cells = {"depths": [4], "ratios": [0, 0.5]}
    comparison = gaps_table({}, 32, 1, **cells)
    table = comparison["gaps"]
    assert table["mean"].isna().tolist() == [False, True]
    assert table["theory"][1] == pytest.approx(0.026, abs=0.001)
    needed = int(np.ceil(2.5 / (0.02 / 4) * 2 * np.tan(np.radians(6))))
    assert table["resolution_needed"].tolist() == [1, needed]
    assert f"{needed} pixels" in comparison.tables["gaps"].note
    assert gaps_table({}, needed - 1, 1, **cells)["gaps"]["mean"].isna().any()
    assert gaps_table({}, needed, 1, **cells)["gaps"]["mean"].notna().all()


@pytest.mark.parametrize(
    ("clutter", "is_empty"),
    [
        ({"radius": 0.1}, False),
        ({"radius": 0.1, "orientation": "isotropic"}, False),
        ({"radius": 0.015}, True),
        ({"radius": {"values": [0.003, 0.1], "weights": [4, 1]}}, True),
        ({"radius": 0.1, "orientation": 0, "axis": [0, 1, 0]}, True),
    ],
    ids=["large", "turned at random", "small", "specks among large", "edge-on along the rows"],
)
def test_a_cell_is_empty_if_objects_slip_between_the_pixels(clutter, is_empty):
    study = ss.Study(
        objects=[{"kind": "clutter", "density": 30, "depth": [1, 4]} | clutter],
        viewer={"fov_deg": 12, "resolution": [96, 96]},
        measures={"gaps": {"depths": [4], "radii": [0.04]}},
    )
    table = ss.compare(ss.run(study, scenes=1))["gaps"]
    assert table["mean"].isna().item() == (table["resolution_needed"].item() > 96) == is_empty


@pytest.mark.parametrize("side", [8, 48], ids=["between pixels", "two pixels wide"])
def test_a_small_targets_tables_are_those_of_the_true_target(side):
    target = {"kind": "target", "distance": 3, "radius": 0.015}
    study = tiny(["targets"], {"equivalent_radius": 0.02}, {"resolution": [side] * 2}, [target])
    comparison, slab = ss.compare(ss.run(study, scenes=300, workers=1)), Slab("disk", 0.02)
    assert_agrees(comparison["targets_whole"], slab.gap(3, 0.75))
    assert_agrees(comparison["targets"].query("seen_by == 'right'"), slab.gap(3, 0))


@pytest.mark.parametrize("radius", [0.02, 1e-4])
@pytest.mark.parametrize("covered", [-0.02, 0.02, 0.5])
def test_an_edge_that_clips_a_small_target_is_noticed(radius, covered):
    """The edge is at half the target's depth, and hides the given share of its width."""
    edge = (0.1 + radius * (1 - 2 * covered)) / 2
    card = {"kind": "target", "name": "card", "shape": "rectangle", "size": 0.04}
    objects = [
        {"kind": "target", "position": [0.1, 0.01, 2], "radius": radius},
        card | {"position": [edge + 0.02, 0, 1]},
    ]
    study = ss.Study(objects=objects, viewer={"resolution": [32, 32]}, measures=["targets"])
    counts = ss.run(study, scenes=1)["targets"].isel(scene=0, target=0)
    assert counts["whole"] == (covered < 0)
    assert counts["share"].sel(seen_by="right") == pytest.approx(
        0.5 + (covered < 0.5) / 2, abs=0.02
    )


def gaps_among_wires(side):
    """Wires a millimetre thick, at random places and angles, 2 m away. Each spans the image."""

    def wires(cameras, rng):
        count = rng.poisson(20)  # of the lines that pass within 0.25 m of the axis
        angles, offsets = rng.uniform(0, np.pi, count), rng.uniform(-0.25, 0.25, count)
        along = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
        across = np.cross(along, (0, 0, 1))
        return ss.Squares(offsets[:, None] * across + (0, 0, 2), along, 0.0005 * across)

    study = ss.Study(
        objects=[wires],
        viewer={"focal": side * 8, "resolution": (side, side)},
        measures={"gaps": {"depths": [2.001], "radii": [0, 0.012]}},
    )
    return ss.compare(ss.run(study, scenes=60, workers=1))["gaps"]


def test_gaps_among_thin_parts_are_right_or_empty_with_a_resolution_that_would_do():
    truth = np.exp(-40 * (0.001 + 2 * np.array([0, 0.012])))
    coarse, fine = gaps_among_wires(64), gaps_among_wires(512)
    assert (np.abs(fine["mean"] - truth) < 3 * fine["sem"]).all()  # a false alarm in 200
    assert coarse["mean"][0] == pytest.approx(fine["mean"][0], abs=0.005)
    assert np.isnan(coarse["mean"][1]) and 128 < coarse["resolution_needed"][1] < 1024


def test_a_run_that_did_not_look_for_thin_parts_says_so(monkeypatch):
    def without_halving(*arguments):
        return [{key: own[key] for key in ("clear", "places")} for own in count_boxes(*arguments)]

    def ball(cameras, rng):
        return ss.Spheres([(0, 0, 3)], 0.1)

    study = ss.Study(
        objects=[ball],
        viewer={"resolution": (32, 32)},
        measures={"gaps": {"depths": [2], "radii": [0]}},
    )
    count_boxes, notes = Gaps.count_boxes, []
    for count in count_boxes, without_halving:
        monkeypatch.setattr(Gaps, "count_boxes", count)
        notes.append(ss.compare(ss.run(study, scenes=2, workers=1)).tables["gaps"].note)
    assert [THIN_NOTE in note for note in notes] == [False, True]
