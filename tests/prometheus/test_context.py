"""A context that a user writes as a mapping, and the origins that a connector puts into one."""

import pickle

import msgspec
import numpy as np
import pytest

from connectors.context import Change, Origin, TemplatedOrigin, as_context
from connectors.errors import InputError


@pytest.mark.parametrize("number", [int, np.int64, np.int32, np.float32, np.float64])
def test_a_time_may_be_any_number(number):
    change = {"time": number(1000), "entity": "carts", "kind": "rollout"}
    context = as_context({"changes": [change], "past_incidents": [(number(10), number(20))]})
    assert context.changes == (Change(1000.0, "carts", "rollout"),)
    assert context.past_incidents == ((10.0, 20.0),)


def test_a_date_of_numpy_is_refused_and_not_taken_for_seconds():
    change = {"time": np.datetime64("2026-01-01", "ns"), "entity": "carts", "kind": "rollout"}
    with pytest.raises(InputError, match=r"changes\[0\].time"):
        as_context({"changes": [change]})


def test_a_templated_origin_is_compared_and_stored_like_a_plain_one():
    templated = TemplatedOrigin("up{{job={0}, pod={1}}}", '"a\\n{}"\n"b"', "http://prometheus")
    plain = Origin('up{job="a\\n{}", pod="b"}', "http://prometheus")

    assert templated == plain and plain == templated and hash(templated) == hash(plain)
    assert templated != Origin(plain.query)
    assert msgspec.json.encode(templated) == msgspec.json.encode(plain)
    assert pickle.loads(pickle.dumps(templated)) == plain
