"""The `cluster` section."""

import re

from pydantic import Field, field_validator

from connectors.settings import Section


class ClusterSettings(Section):
    scheduler: str | None = None
    """Address of a Dask scheduler, such as tcp://dask-scheduler:8786. Without one, all work stays here."""

    timeout_seconds: float = Field(default=5.0, gt=0, allow_inf_nan=False)
    """How long the scheduler may be silent before the work is done here instead."""

    @field_validator("scheduler")
    @classmethod
    def _is_an_address(cls, address: str | None) -> str | None:
        if address is not None and not re.fullmatch(r"(tcp://|tls://)?[\w.:\[\]-]+:\d{1,5}", address):
            raise ValueError("write it as tcp://HOST:PORT or tls://HOST:PORT")
        return address
