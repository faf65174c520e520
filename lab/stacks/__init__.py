"""The stacks. Each module's `build(site, seed)` starts one, and says what can happen to it."""

_EVERYWHERE = ("bad_deploy", "killed_service", "link_delay", "link_loss", "surge")
_OF_SERVICES = ("failing_service", "slow_leak", "slow_service")
_OF_STORES = ("cache_stampede", "filling_disk", "frozen_cache", "slow_query", "table_lock")
_OF_REPLICAS = ("killed_replica", "slow_replica")
_OF_SHOPS = (*_EVERYWHERE, *_OF_SERVICES, *_OF_STORES, *_OF_REPLICAS)
# The kinds of fault of each stack, so that a wrong one is refused before anything starts.
FAULTS = {
    "classic": (*_OF_SHOPS, "bad_proxy_config", "paused_pooler", "pool_leak"),
    "queue": (*_OF_SHOPS, "stuck_consumer", "throttled_service"),
    "deep": (*_EVERYWHERE, *_OF_SERVICES, "retry_storm", "throttled_service"),
    "hotrod": (*_EVERYWHERE, "slow_query", "throttled_service"),
}


def is_sealed(stack: str, seed: int) -> bool:
    """No answer on a sealed recording is looked at until a ranker is frozen, so that none is tuned to it."""
    return stack == "queue" or (stack == "deep" and seed % 3 == 0)
