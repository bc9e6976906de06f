"""No figure changes unnoticed. These are the figures that we publish, and not all of them are known to be exact."""

import pytest

from tests.support import figures


@pytest.mark.parametrize("name", figures.SITES)
def test_each_recording_gives_the_figures_that_are_kept(name):
    assert figures.figures_of(name) == figures.path_of(name).read_text(), "if the change is right, run `make examples`"
