import numpy as np
import pytest

from scenesim.generators.orientations import draw_normals


@pytest.mark.parametrize("kind", [np.random.PCG64, np.random.MT19937, np.random.Philox])
def test_normal_numbers_are_numpys_own_and_leave_the_stream_where_it_would(kind):
    """The long draw has some 130 numbers from the tails, which take another path."""
    ours, numpys = (np.random.Generator(kind(0)) for _ in range(2))
    for count in (0, 1, 500_000, 3):
        np.testing.assert_array_equal(draw_normals(count, ours), numpys.standard_normal(count))
        assert ours.random(dtype=np.float32) == numpys.random(dtype=np.float32)  # half a word


def test_a_random_state_keeps_its_own_sampler():
    ours, numpys = np.random.RandomState(0), np.random.RandomState(0)
    np.testing.assert_array_equal(draw_normals(9, ours), numpys.standard_normal(9))
