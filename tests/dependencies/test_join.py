import pytest

from connectors.context import Change, Context, Edit, Intervention, Placement
from rca_agent.daemon.store.codec import pack, unpack
from rca_agent.dependencies import join
from rca_agent.discovery.dependency import Dependency, Memory
from rca_agent.discovery.graph import Graph
from rca_agent.window.series import catalogue

NAMES = ("web", "api", "db", "lock", "ads")
LEARNED = {("web", "api"): 0.9, ("api", "db"): 0.7, ("web", "ads"): 0.2}


def joined(learned=LEARNED, columns=(), **context):
    estimates = tuple(Dependency(*pair, confidence=chance) for pair, chance in learned.items())
    series = catalogue([*(f'latency{{namespace="shop",service="{name}"}}' for name in NAMES), *columns])
    return join(Memory(estimates, dict.fromkeys(NAMES, 100), 100), Context(**context), *series)


def mapped(*arguments, **context):
    return {one.pair: (one.basis, one.confidence) for one in joined(*arguments, **context).dependencies}


def test_each_source_has_its_basis_and_cycles_stay():
    calls = (("db", "shop/lock"), ("lock", "db"))
    assert mapped(columns=['latency{client="lock",server="web"}'], calls=calls) == {
        ("web", "api"): ("learned", 0.9),
        ("db", "lock"): ("declared", 1),
        ("lock", "db"): ("declared", 1),
        ("lock", "web"): ("found", 1),
    }


def test_a_known_direction_overrules_the_learned_one():
    found = joined(calls=(("api", "web"),))
    assert ("web", "api") not in [one.pair for one in found.dependencies + found.possible]


def test_a_learned_link_has_one_direction_or_none():
    assert mapped({("web", "api"): 0.7, ("api", "web"): 0.4}) == {("web", "api"): ("learned", 0.636)}
    [tie] = joined({("web", "api"): 0.3, ("api", "web"): 0.3}).dependencies
    assert (tie.directed, tie.confidence) == (False, 0.6)


def test_a_store_makes_only_known_calls_and_so_is_more_likely_the_callee():
    learned = {("db", "lock"): 0.9, ("db", "api"): 0.6, ("api", "db"): 0.3, ("web", "ads"): 0.5}
    overloaded = Intervention(1, "web", "db", confirmed=True)

    assert mapped(
        learned, stores=("shop/db", "lock"), calls=(("lock", "web"),), interventions=(overloaded,)
    ) == {
        ("api", "db"): ("learned", 0.75),
        ("web", "ads"): ("learned", 0.5),
        ("lock", "web"): ("declared", 1),
    }


def test_people_overrule_everything():
    edits = Edit("web", "api", False), Edit("api", "db", False), Edit("web", "ads", True)
    incident = Intervention(1, "db", "api", confirmed=True)
    learned = LEARNED | {("db", "api"): 0.4}
    assert mapped(learned, calls=(("web", "api"),), edits=edits, interventions=(incident,)) == {
        ("web", "ads"): ("confirmed", 1)
    }


def test_a_removed_dependency_is_known_to_be_absent():
    assert joined().absent == ()
    assert joined(edits=(Edit("shop/web", "api", False), Edit("api", "web", True))).absent == (
        ("web", "api"),
    )


def test_a_graph_stored_without_absent_dependencies_opens():
    stored = {key: value for key, value in vars(Graph("pc", (), ())).items() if key != "absent"}
    assert unpack(pack(stored), Graph).absent == ()


def test_confirming_one_caller_leaves_the_other_as_it_was():
    learned = {("web", "db"): 0.6, ("api", "db"): 0.7}
    assert mapped(learned, edits=(Edit("web", "db", True),))["api", "db"] == ("learned", 0.7)


def test_a_traced_call_is_found_even_if_its_callee_has_no_series():
    [call] = joined({}, traced_calls=(("shop/api", "mysql"),)).dependencies
    assert (call.pair, call.basis, call.reasons) == (("api", "mysql"), "found", ("seen in traces",))


def test_completeness_falls_with_doubt_and_rises_with_knowledge():
    learned, declared = joined().completeness, joined(calls=tuple(LEARNED)).completeness
    assert "lock" not in learned and learned["web"] < learned["api"] < declared["api"] < 1


def test_a_confirmed_cause_is_tied_to_the_last_entity_that_suffered():
    for suffering, caller in (((), "web"), (("api",), "api"), (("api", "db", "ads"), "db")):
        found = mapped(interventions=(Intervention(1, "lock", "shop/web", True, suffering),))
        assert {pair: one for pair, one in found.items() if "lock" in pair} == {
            (caller, "lock"): ("incident", 0.9)
        }


@pytest.mark.parametrize(
    ("forth", "back", "caller"), [(0.7, 0.4, "db"), (0.5, 0.48, "db"), (0.48, 0.5, "api"), (0.4, 0.7, "api")]
)
def test_doubt_about_a_direction_does_not_tie_a_cause_to_the_victim(forth, back, caller):
    learned = LEARNED | {("api", "db"): forth, ("db", "api"): back}
    found = mapped(learned, interventions=(Intervention(1, "lock", "web", True, ("api", "db")),))
    assert [pair for pair in found if "lock" in pair] == [(caller, "lock")]


def test_an_incident_that_the_map_explains_strengthens_its_last_call_only():
    found = mapped(interventions=(Intervention(1, "db", "web", True, ("api",)),))
    assert found == {("web", "api"): ("learned", 0.9), ("api", "db"): ("incident", 0.97)}


def test_unconfirmed_answers_count_little_and_never_make_the_map_sure():
    def after(count):
        return mapped(interventions=tuple(Intervention(time, "lock", "web") for time in range(count))).get(
            ("web", "lock")
        )

    assert [after(1), after(2), after(50)] == [None, ("incident", 0.438), ("incident", 0.6)]


def test_an_incident_counts_less_once_a_service_has_changed():
    incidents = (Intervention(100, "lock", "web", True),)
    before, since = (
        mapped(interventions=incidents, changes=(Change(time, "lock", "deploy"),)) for time in (99, 101)
    )
    assert since["web", "lock"][1] < before["web", "lock"][1] == 0.9


@pytest.mark.parametrize(
    "incident",
    [
        Intervention(1, "web", "web", True),
        Intervention(1, "node-1", "web", True),
        Intervention(1, "web", "db", True, overload=True),
    ],
    ids=["itself", "its machine", "overloaded by a caller"],
)
def test_some_causes_are_no_dependency(incident):
    assert mapped(interventions=(incident,), placement=(Placement("web", "web-0", "node-1"),)) == mapped()


def test_a_list_that_was_changed_in_place_gives_a_new_map():
    calls = [("web", "api")]
    context, described = Context(calls), catalogue([f"{name}_latency" for name in NAMES])
    assert len(join(Memory(), context, *described).dependencies) == 1
    calls.append(("api", "db"))
    assert len(join(Memory(), context, *described).dependencies) == 2
