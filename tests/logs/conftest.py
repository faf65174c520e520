import pytest

from tests.logs.samples import DRAW


@pytest.fixture(autouse=True)
def same_lines_in_any_order_of_tests():
    DRAW.seed(1)
