import numpy as np
import pandas as pd
import pytest

from benchmarks.tables import linear_model


@pytest.fixture
def chain():
    """a -> b at once and b -> c one row later; d is on its own."""
    a, b, c, d = np.random.default_rng(0).exponential(size=(4, 600))
    b += 0.8 * a
    c[1:] += 0.8 * b[:-1]
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": d}, index=1_700_000_000 + 15 * np.arange(600))


@pytest.fixture(scope="session")
def wide():
    """More series than one fit takes, and their true links."""
    table, edges = linear_model(200, 500, lags=1, parents=0.7, noise="skewed")
    links = {
        (f"x{cause}", f"x{effect}") for effect, cause in np.argwhere(edges.any(axis=0)) if cause != effect
    }
    return pd.DataFrame(table).add_prefix("x"), links
