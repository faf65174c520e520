import math

import numpy as np
import pytest

from rca_agent.ranking.evidence.statistics import quantiles

LEVELS = (0, 0.05, 0.5, 0.9, 1)


def textbook_quantile(values, level):
    ordered = sorted(value for value in values if not math.isnan(value))
    if not ordered:
        return math.nan
    position = level * (len(ordered) - 1)
    below, above = ordered[math.floor(position)], ordered[math.ceil(position)]
    return below + (above - below) * (position % 1)


@pytest.mark.parametrize("length", [0, 1, 2, 3, 10, 101])
def test_quantiles_agree_with_the_textbook(length):
    random = np.random.default_rng(length)
    values = random.normal(size=(40, length)).round(1)
    values[random.random(values.shape) < np.linspace(0, 1, 40)[:, None]] = np.nan
    expected = [[textbook_quantile(series, level) for series in values] for level in LEVELS]
    np.testing.assert_allclose(quantiles(values, *LEVELS), expected, atol=1e-12)
