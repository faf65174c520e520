"""What each service of the shop is asked, with each route's share of its requests."""

import random

ROUTES: dict[str, dict[str, float]] = {
    "frontend": {"GET /": 0.6, "GET /product": 0.4},
    "catalog": {"GET /products": 0.7, "GET /prices": 0.3},
    "search": {"GET /query": 0.8, "GET /suggest": 0.2},
    "checkout": {"GET /cart": 0.6, "POST /orders": 0.4},
    "payments": {"GET /methods": 0.6, "POST /charges": 0.4},
    "ledger": {"GET /balance": 0.45, "POST /entries": 0.4, "GET /statement": 0.15},
}


def any_route(service: str) -> str:
    return random.choices(list(ROUTES[service]), list(ROUTES[service].values()))[0]
