"""The `cluster` section."""

from pydantic import Field

from connectors.settings import Section


class ClusterSettings(Section):
    scheduler: str | None = None
    """Address of a Dask scheduler, such as tcp://dask-scheduler:8786. Without one, all work stays here."""

    timeout_seconds: float = Field(default=5.0, gt=0, allow_inf_nan=False)
    """How long the scheduler may be silent, or without workers, before the work is done here instead."""
