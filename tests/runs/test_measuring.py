import numpy as np
import pytest

import scenesim as ss
from scenesim.errors import InputError, SceneError
from scenesim.measures.depth import Depth
from scenesim.runs.plan import Plan

CLUTTER = {"kind": "clutter", "radius": 0.05, "attenuation": 0.5, "depth": [1, 4]}


@pytest.fixture
def plan():
    study = ss.Study(
        objects=[CLUTTER],
        viewer={"fov_deg": 10, "resolution": [20, 12], "iod": 0.05},
        measures={"depth": {}, "binocular": {}},
        sweep={"objects.clutter.attenuation": [0.2, 0.9]},
    )
    return Plan(study)


def test_scenes_in_a_batch_count_as_each_does_alone(plan):
    scenes = [3, 9, 4, 0, 17, 5, 6, 2]
    together, alone = plan.measure(scenes), [plan.measure([index]) for index in scenes]
    assert list(together) == list(alone[0])
    for key, counts in together.items():
        np.testing.assert_array_equal(counts, np.concatenate([own[key] for own in alone]))


@pytest.mark.parametrize("later", [{"known": 1.0}, {"known": [1, 2], "more": 3}, {"other": [1, 2]}])
def test_results_that_change_within_a_batch_are_refused(plan, monkeypatch, later):
    monkeypatch.setattr(
        Depth, "count", lambda _, trial: later if trial.index else {"known": [1, 2]}
    )
    with pytest.raises(InputError, match=r"scene 1: the result depth/\w+ has shape"):
        plan.measure(range(2))


def test_a_failure_in_a_batch_names_its_own_scene(plan, monkeypatch):
    monkeypatch.setattr(
        Depth, "count", lambda _, trial: {"known": np.array(1 / (trial.index - 12))}
    )
    with pytest.raises(SceneError, match="scene 12 failed"):
        plan.measure(range(10, 15))
