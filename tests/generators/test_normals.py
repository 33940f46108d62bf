import numpy as np
import pytest

from scenesim.generators.orientations import draw_normals


@pytest.mark.parametrize("kind", [np.random.PCG64, np.random.MT19937])
def test_normal_numbers_are_numpys_own_and_leave_the_stream_where_it_would(kind):
    """Short draws often end within a number that needs several words. The long one has tails."""
    ours, numpys = (np.random.Generator(kind(0)) for _ in range(2))
    for count in [0, 500_000, *[1, 2, 3, 50] * 5000]:
        assert np.array_equal(draw_normals(count, ours), numpys.standard_normal(count))
    assert ours.random() == numpys.random()
