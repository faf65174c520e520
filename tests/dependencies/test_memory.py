import numpy as np
import pytest

from connectors.context import Change
from rca_agent.dependencies.memory import pooled_confidences, updated_memory
from rca_agent.discovery.dependency import Dependency, Memory


def after(memory, first_row, chance, changes=(), entities=("web", "db"), rows=100):
    found = [Dependency("web", "db", confidence=chance)] if chance else []
    return updated_memory(
        memory, found, entities, 15.0 * np.arange(first_row + 1, first_row + rows + 1), changes
    )


def belief(memory):
    return round(sum(pooled_confidences(memory)), 3)


@pytest.fixture
def seasoned():
    memory = Memory()
    for stretch in range(10):
        memory = after(memory, 100 * stretch, 0.8)
    return memory


def test_new_history_adds_evidence_and_the_same_history_adds_none(seasoned):
    once = after(Memory(), 0, 0.8)
    assert belief(once) == belief(after(once, 0, 0.8)) == 0.8
    assert belief(seasoned) > 0.83


def test_a_window_that_is_still_filling_replaces_what_its_start_showed():
    assert belief(after(after(Memory(), 0, 0.9, rows=20), 0, 0.4)) == 0.4


def test_one_stretch_does_not_undo_many_unless_the_service_changed(seasoned):
    assert belief(after(seasoned, 1000, 0)) > 0.7
    assert belief(after(seasoned, 1000, 0, [Change(15_001, "web", "restart")])) > 0.7
    changed = after(seasoned, 1000, 0, deploy := [Change(15_001, "web", "deploy")])
    assert belief(changed) < 0.45
    assert after(changed, 1100, 0, deploy) == after(changed, 1100, 0)  # a change counts once


def test_a_call_that_a_deploy_ended_is_gone_soon_after_the_window_has_passed_it(seasoned):
    deploy, memory = [Change(15_001, "web", "deploy")], seasoned
    for passed in range(5, 205, 5):  # the window shows the call while half of it is from before
        memory = after(memory, 900 + passed, 0.8 * (passed < 50), deploy)
    assert belief(memory) < 0.42
    assert memory.rows["web"] == pytest.approx(0.1 * seasoned.rows["web"] + 200, rel=0.02)


def test_an_idle_entity_keeps_its_calls_and_a_gone_one_is_forgotten(seasoned):
    assert belief(after(seasoned, 1000, 0, entities=["web"])) > 0.8
    forgotten = after(seasoned, 30 * 86_400 // 15, 0, entities=["web"])
    assert (forgotten.estimates, list(forgotten.rows)) == ((), ["web"])
