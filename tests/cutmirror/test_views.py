import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tumorlabel.cutmirror.quarters import Quarters
from tumorlabel.cutmirror.views import CUTS, centre_of, fold_back, mirror, views_of
from tumorlabel.errors import InputError

IMAGE = np.arange(1, 10).reshape(3, 3)


def test_a_horizontal_vertical_view_is_its_quarter_four_times():
    first = views_of((3, 3), (1, 1), ["hv"])[0]
    assert first.of(IMAGE).tolist() == [[9, 8, 9], [6, 5, 6], [9, 8, 9]]


def test_a_diagonal_view_is_its_wedge_four_times():
    right = views_of((3, 3), (1, 1), ["diagonal"])[0]
    assert right.of(IMAGE).tolist() == [[9, 6, 3], [6, 5, 6], [3, 6, 9]]


def test_a_quarter_is_padded_with_zeros_to_its_longer_side():
    views = views_of((2, 4), (0, 1))
    assert [view.side for view in views] == [5, 3, 3, 5, 5, 5, 5, 5]
    assert views[0].of(np.ones((2, 4), int)).sum(axis=1).tolist() == [0, 5, 5, 5, 0]


@given(st.integers(1, 14), st.integers(1, 14), st.floats(0, 1), st.floats(0, 1), st.sampled_from(CUTS))
@example(6, 7, 0, 0, "diagonal")
@example(7, 6, 1, 1, "hv")
@example(8, 8, 0, 0.5, "diagonal")
def test_all_four_copies_fold_back_exactly(height, width, down, across, cut):
    image = np.random.default_rng(0).random((2, height, width))
    views = views_of((height, width), (down * (height - 1), across * (width - 1)), [cut])
    copies = fold_back([view.of(image) for view in views], views)
    assert np.array_equal(copies, np.stack([image] * 4, axis=1))


@pytest.mark.parametrize("side", [6, 7])
def test_views_are_symmetric_about_their_cuts(side):
    square = np.random.default_rng(0).random((side, side))
    for quarter in range(4):
        straight, diagonal = (mirror(square, cut, quarter) for cut in CUTS)
        assert np.array_equal(straight, straight[::-1]) and np.array_equal(straight, straight[:, ::-1])
        assert np.array_equal(diagonal, diagonal.T) and np.array_equal(diagonal, diagonal[::-1, ::-1])


@pytest.mark.parametrize("centre", [(-1, 0), (0, 3), (float("nan"), 0), (1, 1, 0)])
def test_a_centre_outside_the_image_is_refused(centre):
    with pytest.raises(InputError, match="no pixel"):
        views_of((3, 3), centre)


def test_the_centre_of_a_ring_lies_on_the_ring():
    ring = np.pad(np.zeros((3, 3), bool), 1, constant_values=True)
    assert ring[centre_of(ring)]
    assert centre_of(np.ones((3, 5), bool)) == (1, 2)


def test_crops_with_a_margin_fold_back_exactly_within_the_disc_that_they_cover():
    quarters, cells = Quarters(32, 4), np.arange(32 * 32).reshape(32, 32)
    disc = np.hypot(*(np.indices((32, 32)) - 15.5)) < 14
    straight, diagonal = (
        cutting.ravel()[folding] for cutting, folding in zip(quarters.cutting, quarters.folding, strict=True)
    )
    assert np.array_equal(straight, cells)
    assert np.array_equal(diagonal[disc], cells[disc])
    # The margin is mirrored: the first quarter's crop shows nothing from above or left of the centre.
    assert set(quarters.cutting[0, 0].ravel()) == set(cells[16:, 16:].ravel())
