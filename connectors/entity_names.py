"""How entities are written, and how the spellings of different tools are compared."""

import re
import unicodedata
from functools import lru_cache

Address = tuple[str, str, str]  # cluster, namespace, name; the first two may be empty

ADDRESS = re.compile(r"^\w+://|(?:\.[\w-]+)?\.svc(?:\.[\w.]+)?(?::\d+)?/?$|:\d+/?$")
_AFFIX = re.compile(r"^(?:svc|service|srv)[\W_]+|[\W_]*(?:svc|service)$|[\W_]+(?:srv|deployment|deploy|app)$")
_PUNCTUATION = re.compile(r"(?<!\d)[\W_]+|[\W_]+(?!\d)")


@lru_cache(maxsize=1 << 14)  # so that the series of an entity share the result
def format_entity(address: Address) -> str:
    """Return `name`, `namespace/name` or `cluster/namespace/name`, as a `Context` spells an entity."""
    return "/".join(address).lstrip("/")


@lru_cache(maxsize=1 << 14)
def address_of(entity: str) -> Address:
    """The inverse of `format_entity`. A URL counts as a bare name."""
    cluster, namespace, name = ["", "", *([entity] if "://" in entity else entity.split("/", 2))][-3:]
    return cluster, namespace, name


def plain_name(name: str) -> str:
    """Remove case and punctuation. Separators between digits stay, since 10.1.11.1 is not 10.11.1.1."""
    return _PUNCTUATION.sub("", unicodedata.normalize("NFKC", name).casefold())


def name_stem(name: str) -> str:
    """Like `plain_name`, but also remove the scheme, domain and port, and an affix such as `-svc`."""
    return plain_name(_AFFIX.sub("", ADDRESS.sub("", name.casefold()))) or name
