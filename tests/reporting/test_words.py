"""No setting and no built-in figure shows a raw name, or a quantity without its unit."""

import re
from pkgutil import resolve_name
from typing import get_args

import numpy as np
import pytest
from matplotlib.text import Text
from samples import tiny
from tasks import compared, nearer

import scenesim as ss
from scenesim.generators import GENERATORS
from scenesim.measures.kinds import MEASURES
from scenesim.reporting.labels import Labels
from scenesim.settings import Settings
from scenesim.trials.task import SAME_THROUGHOUT, Task
from scenesim.trials.viewer import Viewer

# The endings of keys that are counts, ratios or directions. Any other number needs a unit.
PURE_NUMBERS = """
    bins count dots frames orders points responses seed segments sides slants stems tilts variants
    branches whorl clumps.size supersample trajectory_start trajectory_step divisor axis.values
    ratio ratios index scale exponent weights shares profile gain lapse bias concentration gamma
    distortion rotation axis light color background near far correlation crown_spread raggedness
    slenderness apical_dominance angle_closing branch_free height_variation
    scale.uniform scale.power_law scale.values
"""
RAW_NAME = re.compile(r"_|[a-z]\.[a-z]")
# An axis that names one of these must give its unit, unless it is of their shares or counts.
QUANTITY = re.compile(r"\b(depth|disparity|speed|width|radius|angle|separation|slant|area|size)\b")
UNIT = re.compile(r"\(.+\)|°|pixels|\bper\b|\d m\b| / |share|P\(")


def numeric_keys(settings, path):
    for name, field in settings.model_fields.items():
        types = list(types_in(field.annotation))
        if float in types or int in types:
            yield f"{path}.{name}"
        for inner in types:
            if issubclass(inner, Settings):
                yield from numeric_keys(inner, f"{path}.{name}")


def types_in(annotation):
    if isinstance(annotation, type):
        yield annotation
    for inner in get_args(annotation):
        yield from types_in(inner)


def test_every_number_that_can_be_swept_has_words_and_a_unit():
    owners = {"viewer": Viewer, "task": Task}
    for section, kinds in {"objects": GENERATORS, "measures": MEASURES}.items():
        owners |= {f"{section}.{kind}": resolve_name(name) for kind, name in kinds.items()}
    keys = {key for path, settings in owners.items() for key in numeric_keys(settings, path)}
    labels = {key: Labels()[key] for key in keys - {f"task.{key}" for key in SAME_THROUGHOUT}}
    assert len(labels) > 250
    assert not [key for key, label in labels.items() if RAW_NAME.search(label.words)]
    pure = tuple(joint + ending for ending in PURE_NUMBERS.split() for joint in "._")
    assert not [key for key, label in labels.items() if not (label.unit or key.endswith(pure))]


def no_answer(*shape):
    return {"function": lambda first, second: np.zeros((*first.shape[:2], *shape))}


def test_every_built_in_measures_figures_have_words_and_units():
    measures = {kind: {} for kind in MEASURES.keys() - {"function", "task"}}
    measures |= {"stereo_error": no_answer(), "flow_error": no_answer(2)}
    measures["binocular"] = {"depths": [2, 3]}
    more = [{"kind": "plane", "distance": 5}, {"kind": "target", "distance": 2, "radius": 0.05}]
    viewer = {"resolution": [24, 24], "frames": 2, "motion": {"velocity": [0.1, 0, 0]}}
    without_theory = {"clear": 0}  # which would take most of the time
    comparison = compared(tiny(measures, without_theory, viewer, more), 2)
    drawn = [name for name, table in comparison.tables.items() if table.plot]
    assert len(drawn) > 35
    faults = set()
    for name in drawn:
        figure = ss.plot(comparison, name)
        texts = [text.get_text() for text in figure.findobj(Text)]
        faults |= {(name, text) for text in texts if RAW_NAME.search(text)}
        labels = [each for ax in figure.axes for each in (ax.get_xlabel(), ax.get_ylabel())]
        labels += [legend.get_title().get_text() for legend in figure.legends]
        faults |= {(name, one) for one in labels if QUANTITY.search(one) and not UNIT.search(one)}
    assert not faults


@pytest.mark.parametrize(
    ("sweep", "title", "tick", "axis"),
    [
        ({"viewer.iod": [0.02, 0.06]}, "eye separation = 0.06 m", "0.06", "eye separation (m)"),
        (
            {"objects.clutter.depth": [[1, 2], [1, 3]], "task.patch_arcmin": [60]},
            "clutter depth = [1, 3] m\npatch size = 60 arcmin",
            "clutter depth = [1, 3] m, patch size = 60 arcmin",
            "",
        ),
    ],
)
def test_psychometric_panels_name_their_sweep_for_models_and_people(sweep, title, tick, axis):
    study = nearer(task={"observers": ["range"], "points": 2}, sweep=sweep)
    trials = ss.trial_table(study, scenes=2, workers=1).assign(response="a")
    for figure in ss.plot(compared(study, 2), "psychometric"), ss.fit_choices(trials).plot():
        _, second, thresholds = figure.axes
        assert second.get_title() == title
        assert thresholds.get_xticklabels()[1].get_text() == tick
        assert thresholds.get_xlabel() == axis
