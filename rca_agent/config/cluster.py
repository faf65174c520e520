"""The `cluster` section."""

import re

from pydantic import Field, field_validator

from connectors.settings import Section


class ClusterSettings(Section):
    scheduler: str | None = None
    """The address of a Dask scheduler, such as tcp://dask-scheduler:8786. Without one, all work runs locally.
    """

    timeout_seconds: float = Field(default=5.0, gt=0, allow_inf_nan=False)
    """How many seconds to wait for a silent scheduler before running the work locally instead."""

    @field_validator("scheduler")
    @classmethod
    def _is_an_address(cls, address: str | None) -> str | None:
        if address is not None and not re.fullmatch(r"(tcp://|tls://)?[\w.:\[\]-]+:\d{1,5}", address):
            raise ValueError("write it as tcp://HOST:PORT or tls://HOST:PORT")
        return address
