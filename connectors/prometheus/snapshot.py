"""What a connector has learned of its server, as bytes that a later process can continue from."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import msgspec

from connectors.entity_names import Address
from connectors.prometheus.discovery.planner import PlannerSnapshot
from connectors.prometheus.fetching.batches import BuilderSnapshot
from connectors.prometheus.profiles.model import Profile

Profiles = Sequence[tuple[str, Profile]]


@dataclass(frozen=True)
class Snapshot:
    time: float
    planner: PlannerSnapshot
    sizes: dict[str, int]
    builder: BuilderSnapshot
    owners_read: float
    asked_about: set[Address]
    live_entries: int


def encode(snapshot: Snapshot, profiles: Profiles) -> bytes:
    return _fingerprint(profiles) + msgspec.msgpack.encode(snapshot, enc_hook=float)  # for NumPy's times


def decode(encoded: bytes, profiles: Profiles) -> Snapshot | None:
    """Return None if other code or other profiles made it, since those may name series differently."""
    if not encoded.startswith(fingerprint := _fingerprint(profiles)):
        return None
    return msgspec.msgpack.decode(memoryview(encoded)[len(fingerprint) :], type=Snapshot)


def _fingerprint(profiles: Profiles) -> bytes:
    described = "".join(name + profile.model_dump_json() for name, profile in profiles)
    return hashlib.sha256(_code_digest() + described.encode()).digest()


@cache
def _code_digest() -> bytes:
    """The version number would not tell two builds between releases apart."""
    files = sorted(path for path in Path(__file__).parents[1].rglob("*") if path.suffix in (".py", ".yaml"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).digest()
