"""What objects and their changes add to a context."""

import time

import pytest

from connectors.context import Change, Context, Placement, SeriesInfo
from connectors.kubernetes.addresses import addresses_in
from connectors.kubernetes.objects import digest
from connectors.kubernetes.state import ClusterState
from tests.kubernetes.manifests import (
    config_map,
    deployment,
    endpoint_slice,
    owned,
    reading,
    resource,
    service,
)

MEASURED = Context(series={name: SeriesInfo(entity=f"shop/{name}") for name in ("web", "cart", "db")})


def told(*steps, context=MEASURED, start=0):
    """Each step's objects come 1,000 s after the last one's."""
    state = ClusterState()
    for number, objects in enumerate(steps):
        for one in objects:
            state.watched(digest(f"{one['kind'].lower()}s", one), 1000 * number)
        found = state.added_to(context, start, 1e10)
    return found


@pytest.mark.parametrize(
    ("key", "value", "named"),
    [
        ("URL", "http://cart:8080/items?next=a.b", [("cart", "", 8080)]),
        ("DSN", "postgres://app:p%40ss@db/shop", [("db", "", None)]),
        ("X", "jdbc:mysql://db.data.svc.cluster.local:3306/a", [("db", "data", 3306)]),
        ("X", "kafka-0.kafka.bus.svc:9092,kafka-1.kafka.bus.svc:9092", [("kafka", "bus", 9092)]),
        ("X", "dns:///cart.shop:50051", [("cart", "shop", 50051)]),
        ("REDIS_HOST", "cache", [("cache", "", None)]),
        ("app.yaml", 'db:\n  user: web\n  host: "db"\n# url: http://old\n', [("db", "", None)]),
        ("X", "redis-0.redis-headless:6379", [("redis-headless", "", 6379)]),
        ("X", "url=${CART:cart:80}", [("cart", "", 80)]),
        ("PGHOST", "db", [("db", "", None)]),
        ("CART", "cart.shop.svc", [("cart", "shop", None)]),
        ("app.yaml", "peers:\n  - 'cart.shop.svc.cluster.local'", [("cart", "shop", None)]),
        ("Corefile", "rewrite name cart.shop.svc.cluster.local db.shop.svc.cluster.local", []),
        ("nginx.conf", "server_name cart.shop.svc;", []),
        ("NO_PROXY", "localhost,cart.shop.svc", []),
        ("OAUTH_REDIRECT_URL", "http://cart/back", []),
        ("X", "s3://cart/a file:///cart unix:///db/sock", []),
        ("X", "a: 1 # was http://cart\n<!-- db:80 -->", []),
        ("X", 'up{instance="cart:80"}', []),
        ("GHOST", "cart", []),
        ("DB_USER", "postgres", []),
        ("SERVICE_NAME", "cart", []),
        ("ALLOWED_HOSTS", "web", []),
        ("CORS_ORIGIN", "http://web:3000", []),
        ("URL", "https://cart.example.com", []),
    ],
)
def test_only_what_is_written_as_an_address_names_a_service(key, value, named):
    assert [each[:3] for each in addresses_in(key, value)] == named


@pytest.mark.parametrize("piece", ["a", "a.", "://", "a:", "host=", "://a@", "\n", "a-"])
def test_no_text_takes_long_to_search(piece):
    started = time.process_time()
    addresses_in("X", piece * 500_000)
    assert time.process_time() - started < 20  # a search that backtracks would take hours


def test_calls_come_from_variables_arguments_and_config_maps():
    web = deployment("web", "shop", args=["--cart-addr", "carts", "--image=db:15"], **reading("web"))
    cart = deployment(
        "cart", "shop", env=[{"name": "A", "value": "db:5432"}, {"name": "B", "value": "carts:80"}]
    )
    others = [deployment("db", "shop"), deployment("unmeasured", "shop", args=["db:5432"])]
    services = [service("carts", "shop", "cart"), service("db", "shop", port=5432), service("bank", "pay")]

    found = told([web, cart, *others, *services, config_map("web", "shop", BANK="https://bank.pay")])

    assert found.calls == (("shop/cart", "shop/db"), ("shop/web", "pay/bank"), ("shop/web", "shop/cart"))


def test_a_config_map_that_several_read_whole_gives_no_calls():
    readers = [deployment(name, "shop", **reading("all")) for name in ("web", "cart")]
    assert told([*readers, service("db", "shop"), config_map("all", "shop", DB="db:80")]).calls == ()


def test_a_call_outlives_the_typo_that_breaks_it():
    first = [
        deployment("web", "shop", **reading("web")),
        service("db", "shop"),
        config_map("web", "shop", DB="db:80"),
    ]
    typo = [config_map("web", "shop", DB="bd:80", PASSWORD="hunter2")]

    found = told(first, typo)

    assert found.calls == (("shop/web", "shop/db"),)
    assert found.changes == (Change(1000, "shop/web", "config", "ConfigMap web: DB changed, PASSWORD added"),)
    assert told(first, typo, start=2000).calls == ()


def probe(path):
    return {"readinessProbe": {"httpGet": {"path": path}}}


@pytest.mark.parametrize(
    ("before", "after", "kind", "detail"),
    [
        ({}, {"image": "web:2"}, "rollout", "image from web:1 to web:2"),
        ({}, {"envFrom": [{"secretRef": {"name": "other"}}]}, "rollout", "pod template changed"),
        (reading("web-a"), reading("web-b"), "rollout", "ConfigMaps from web-a to web-b"),
        ({}, {"replicas": 0}, "scaling", "replicas from 1 to 0"),
        ({}, {"resources": {"limits": {"memory": "12Mi"}}}, "rollout", "memory limit from none to 12Mi"),
        ({}, {"env": [{"name": "TOKEN", "value": "hunter2"}]}, "rollout", "variable TOKEN added"),
        ({}, {"args": ["--password=hunter2"]}, "rollout", "command added"),
        (
            probe("/ready"),
            probe("/status?key=hunter2"),
            "rollout",
            "readiness probe changed, readiness probe's path from /ready to /status?<*>",
        ),
    ],
)
def test_a_change_says_what_changed_and_shows_no_secret(before, after, kind, detail):
    found = told([deployment("web", "shop", **before)], [deployment("web", "shop", **after)])
    assert found.changes == (Change(1000, "shop/web", kind, detail),)


def test_a_selector_that_matches_nothing_is_a_change_of_what_it_matched():
    found = told(
        [deployment("cart", "shop"), service("api", "shop", "cart")], [service("api", "shop", "kart")]
    )
    assert found.changes == (
        Change(1000, "shop/cart", "config", "Service api: selector from app=cart to app=kart"),
    )


def test_a_service_is_without_endpoints_once_its_last_slice_is():
    lost = [[endpoint_slice(name, "shop", "api", "cart-0", ready=False)] for name in "ab"]
    first = [service("api", "shop"), *(endpoint_slice(name, "shop", "api", "cart-0") for name in "ab")]

    assert told(first, *lost).changes == (
        Change(2000, "shop/cart", "no_endpoints", "Service api has no ready pod"),
    )


def test_a_node_has_its_zone_under_the_name_that_the_metrics_give_it():
    nodes = [resource("Node", name, "") for name in ("n1", "n2")]
    for node in nodes:
        node["metadata"]["labels"] = {"topology.kubernetes.io/zone": "a"}
    placed = Context(placement=(Placement("prod/shop/web", "x", "prod//n1"),)).over(MEASURED)

    assert told(nodes, context=placed).zones == {"prod//n1": "a"}


def test_the_same_rollout_in_the_metrics_gives_way_and_another_stays():
    same, later = (Change(at, "prod/shop/web", "rollout", "new ReplicaSet") for at in (1020, 1500))
    steps = [deployment("web", "shop")], [deployment("web", "shop", image="web:2")]

    found = told(*steps, context=Context(changes=(same, later)).over(MEASURED))

    assert [change.time for change in found.changes] == [1000, 1500]


def test_troubles_and_placement_belong_to_the_pods_workload():
    at = "1970-01-01T00:10:00Z"
    killed = {"lastState": {"terminated": {"reason": "OOMKilled", "finishedAt": at}}}
    pod = resource("Pod", "x", "shop", spec={"nodeName": "n1"}, status={"containerStatuses": [killed]})
    replica_set = deployment("abc", "shop") | {"kind": "ReplicaSet"}
    about = {"involvedObject": {"kind": "Pod", "name": "x", "namespace": "shop"}, "firstTimestamp": at}
    events = [
        resource(
            "Event", which, "shop", reason="Unhealthy", message=f"{which} probe failed: hunter2", **about
        )
        for which in ("Liveness", "Readiness")
    ]
    limited = {"status": "True", "reason": "TooManyReplicas", "lastTransitionTime": at}
    scaled = {"maxReplicas": 5, "scaleTargetRef": {"kind": "Deployment", "name": "db"}}
    scaler = resource("HorizontalPodAutoscaler", "h", "shop", spec=scaled, status={"conditions": [limited]})
    objects = [*events, owned(pod, "ReplicaSet", "abc"), owned(replica_set, "Deployment", "web"), scaler]

    found = told(objects, objects)

    assert found.changes == (
        Change(600, "shop/db", "autoscaler_limit", "5 replicas"),
        Change(600, "shop/web", "failing_probe", "pod x"),
        Change(600, "shop/web", "oom_kill", "pod x"),
    )
    assert found.placement == (Placement("shop/web", "x", "n1"),)


@pytest.mark.parametrize(
    ("measured", "namespaces", "changed"),
    [
        ("shop/web", ["shop", "staging"], ["shop/web"]),
        ("web", ["shop"], ["shop/web"]),
        ("web", ["a", "b"], []),
    ],
)
def test_a_namesake_in_another_namespace_is_not_taken_for_the_workload(measured, namespaces, changed):
    steps = ([deployment("web", each, image=image) for each in namespaces] for image in ("web:1", "web:2"))
    found = told(*steps, context=Context(series={"up": SeriesInfo(entity=measured)}))
    assert [change.entity for change in found.changes] == changed


def test_a_pod_of_a_stateful_set_is_not_its_whole_service_and_a_backup_is_no_server():
    def redis(name, kind):
        one = deployment(name, "shop") | {"kind": kind}
        one["spec"]["template"]["metadata"]["labels"] = {"app": "redis"}
        one["spec"]["template"]["spec"]["volumes"] = [{"name": "odd", "projected": {"sources": None}}]
        return one

    servers = redis("main", "StatefulSet"), redis("copy", "StatefulSet"), redis("backup", "CronJob")
    clients = (
        deployment("web", "shop", args=["main-0.redis.shop.svc"]),
        deployment("cart", "shop", args=["redis:80"]),
    )

    assert told([*servers, *clients, service("redis", "shop")]).calls == (
        ("shop/cart", "shop/copy"),
        ("shop/cart", "shop/main"),
        ("shop/web", "shop/main"),
    )


def test_a_config_map_that_changes_all_the_time_explains_nothing_and_hides_nothing():
    state = ClusterState()
    for at, image in enumerate(("web:1", "web:2")):
        state.watched(digest("deployments", deployment("web", "shop", image=image, **reading("lease"))), at)
    for at in range(25_000):
        state.watched(digest("configmaps", config_map("lease", "shop", renewed=str(at))), at)

    assert [change.kind for change in state.added_to(MEASURED, 0, 1e10).changes] == ["rollout"]
