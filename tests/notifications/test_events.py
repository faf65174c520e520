from dataclasses import replace
from datetime import timedelta

import pytest

from rca_agent.daemon.notifications.events import IncidentState, event_between


@pytest.mark.parametrize(("sigmas", "event"), [(2.5, None), (40, "worsened")])
def test_only_a_clear_rise_of_errors_is_a_turn_for_the_worse(incident, sigmas, event):
    before = incident().report
    cause, first = before.top_cause, before.top_cause.evidence[0]
    errors = replace(first, kind="errors", sigmas=sigmas, onset=first.onset + timedelta(minutes=3))
    after = replace(before, causes=[replace(cause, evidence=[first, errors])])
    assert event_between(IncidentState.of(before, "open"), IncidentState.of(after, "open")) == event
