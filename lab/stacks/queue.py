"""nginx, an API, RabbitMQ, two workers and a mailer, MariaDB and memcached. A backlog outlasts its cause."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import pika
from pymemcache.client.base import Client

from lab.process import Server
from lab.rig import rules
from lab.rig.events import Event, Kind, Stack, at_once, killed, repeating, restart, scaled, stalling, tuned
from lab.rig.link import Link
from lab.rig.sandbox import SCRATCH, ip_of
from lab.rig.site import Site, write
from lab.rig.traffic import Traffic
from lab.stacks import common, mariadb

FAULTS: dict[str, Kind] = {**common.SHOP_FAULTS, "stuck_consumer": "backlog", "throttled_service": "cpu"}
CALLS = [
    ("nginx", "api"), ("api", "rabbitmq"), ("api", "memcached"), ("api", "mariadb"), ("worker", "rabbitmq"),
    ("worker", "memcached"), ("worker", "mariadb"), ("mailer", "rabbitmq"),
]  # fmt: skip
_REQUESTS = 'flask_http_request_total{job="api"%s}'
_RULES = [
    *rules.slow_front('flask_http_request_duration_seconds_bucket{job="api"}', 0.25),
    *rules.burn_rate("api", _REQUESTS % ',status=~"5.."', _REQUESTS % ""),
    rules.alert("OrdersLate", rules.quantile('job_age_seconds_bucket{job="mailer"}') + " > 2"),
    rules.alert("QueueBacklog", "sum by (queue) (rabbitmq_queue_messages_ready) > 30"),
    rules.alert("NoMailer", 'absent(up{job="mailer"} == 1)', "16s"),
    rules.target_down("api|worker|rabbitmq|mariadb"),
    rules.DISK_FILLING,
]
_RABBITMQ = """
loopback_users = none
collect_statistics_interval = 2000
prometheus.return_per_object_metrics = true
"""
_NGINX = """
daemon off; master_process off; pid {scratch}/nginx.pid; error_log stderr crit;
events {{}}
http {{
    access_log off;
    server {{
        listen {ip}:80;
        location / {{ proxy_pass http://api:8000; proxy_read_timeout 5s; }}
        location /status {{ stub_status; }}
    }}
}}
"""
_COLLECTD = """
Hostname "memcached"
BaseDir "{scratch}"
Interval 2
LoadPlugin memcached
LoadPlugin write_prometheus
<Plugin write_prometheus>
  Host "{ip}"
</Plugin>
<Plugin memcached>
  <Instance "cache">
    Host "memcached"
    Address "{ip}"
  </Instance>
</Plugin>
"""


def build(site: Site, seed: int) -> Stack:
    broker, database, cache = _start_rabbitmq(site), mariadb.start(site), _start_memcached(site)
    to_database = Link(site, "worker", database.address)

    def start(host: str, seconds: float, **settings: object) -> Server:
        job = host.partition("-")[0]
        site.scrape(job, [*site.targets.get(job, ()), f"{host}:8000"])
        peers = {
            "memcached": cache.address,
            "mariadb": (to_database if job == "worker" else database).address,
        }
        return site.start_app(f"{host}:8000", "orders", name=job, seconds=seconds, **peers, **settings)

    api, mailer = start("api", 0.006), start("mailer", 0.03, consumes="emails")
    workers = [start(f"worker-{number}", 0.07, consumes="orders") for number in (1, 2)]
    _start_nginx(site)
    visitors = site.enter_context(Traffic(site, 6, lambda: "http://nginx/order"))
    releases = common.Releases(workers)
    faults = [
        *mariadb.faults(),
        *common.link_faults(to_database, "mariadb", 0.3),
        Event("stuck_consumer", "worker", lambda _: tuned(workers, stuck=True)),
        Event("stuck_consumer", "mailer", lambda _: tuned([mailer], stuck=True)),
        Event("killed_service", "mailer", lambda _: killed(mailer)),
        Event("killed_replica", "worker", lambda _: killed(random.choice(workers))),
        Event("slow_replica", "worker", lambda s: tuned([random.choice(workers)], delay=scaled(s, 1, 3))),
        Event("slow_service", "mailer", lambda s: tuned([mailer], delay=scaled(s, 0.17, 0.8))),
        Event("failing_service", "api", lambda s: tuned([api], failures=scaled(s, 0.08, 0.6))),
        Event("bad_deploy", "worker", lambda s: releases.bad(failures=scaled(s, 0.55, 0.95))),
        Event("slow_leak", "worker", lambda s: tuned(workers, leak=3e6, leak_delay=scaled(s, 0.5, 2))),
        Event("frozen_cache", "memcached", lambda s: stalling(cache, scaled(s, 0.6, 20), 1.3)),
        Event(
            "cache_stampede", "memcached", lambda s: repeating(lambda stop: _flush(stop, scaled(s, 30, 2)))
        ),
        Event("throttled_service", "rabbitmq", lambda s: stalling(broker, scaled(s, 0.5, 3), 1.3)),
        Event("surge", "api", lambda s: Traffic(site, scaled(s, 18, 30), lambda: f"{api.url}/order")),
    ]

    @contextmanager
    def scaled_out(_: float) -> Iterator[None]:
        extra = start("worker-3", 0.07, consumes="orders")
        yield
        site.scrape("worker", [worker.address for worker in workers])
        extra.stop()

    harmless = [
        *common.bystander(site, "reports"),
        common.ramp(visitors, "nginx"),
        mariadb.batch_job(),
        Event("rollout", "worker", lambda _: at_once(releases.good)),
        Event("restart", "worker", lambda _: at_once(lambda: restart(random.choice(workers)))),
        Event("scaling", "worker", scaled_out),
    ]
    return Stack(CALLS, _RULES, faults, harmless)


def _start_rabbitmq(site: Site) -> Server:
    environment = {
        "HOME": str(SCRATCH),
        "RABBITMQ_CONFIG_FILE": str(write("rabbitmq.conf", _RABBITMQ)),
        "RABBITMQ_ENABLED_PLUGINS_FILE": str(write("plugins", "[rabbitmq_prometheus].")),
        "RABBITMQ_MNESIA_BASE": str(SCRATCH / "rabbitmq"),
        "RABBITMQ_LOG_BASE": str(SCRATCH / "logs"),
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none",
        "RUNNING_UNDER_SYSTEMD": "true",  # its script then becomes the broker, so that signals reach it
    }
    server = site.start("rabbitmq:5672", "/usr/lib/rabbitmq/bin/rabbitmq-server", environment=environment)
    with pika.BlockingConnection(pika.ConnectionParameters("rabbitmq")) as connection:
        for queue in ("orders", "emails"):
            connection.channel().queue_declare(queue)
    site.scrape("rabbitmq", ["rabbitmq:15692"])
    return server


def _start_memcached(site: Site) -> Server:
    """Debian has no memcached_exporter, so collectd reports on it."""
    server = site.start("memcached:11211", "memcached", "-l", ip_of("memcached"), "-t", 1, unprivileged=True)
    config = write("collectd.conf", _COLLECTD.format(scratch=SCRATCH, ip=ip_of("memcached")))
    site.scrape("memcached", [site.start("memcached:9103", "collectd", "-f", "-C", config).address])
    return server


def _start_nginx(site: Site) -> None:
    config = write("nginx.conf", _NGINX.format(scratch=SCRATCH, ip=ip_of("nginx")))
    site.start("nginx:80", "nginx", "-e", "stderr", "-c", config)
    site.start_exporter("nginx", 9113, "prometheus-nginx-exporter", "--nginx.scrape-uri=http://nginx/status")


def _flush(stop: threading.Event, seconds: float) -> None:
    cache = Client("memcached:11211")
    cache.flush_all(noreply=False)
    cache.close()
    stop.wait(seconds)
