"""Reads what Alertmanager and Grafana post. Fields that are not needed are ignored."""

from datetime import UTC, datetime
from typing import Annotated, Literal

import msgspec

from connectors.errors import InputError
from connectors.prometheus.alerts.rules import expression_of
from rca_agent.daemon.incident import Alert, Delivery, fingerprint_of, utc

Time = Annotated[datetime, msgspec.Meta(tz=True)]


class _Alert(msgspec.Struct, rename="camel"):
    labels: Annotated[dict[str, str], msgspec.Meta(min_length=1)]
    status: Literal["firing", "resolved"] = "firing"
    annotations: dict[str, str] | None = None
    starts_at: Time | None = None
    ends_at: Time | None = None
    fingerprint: str | None = None
    generator_url: str | None = msgspec.field(default=None, name="generatorURL")


class _Payload(msgspec.Struct, rename="camel"):
    alerts: list[_Alert]
    group_key: str = ""
    truncated_alerts: int | None = None


def parse_webhook(body: bytes, now: float) -> Delivery:
    try:
        payload = msgspec.json.decode(body, type=_Payload)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(
            f"this is not a webhook payload: {error}. Send the JSON that Alertmanager or Grafana sends: "
            '{"alerts": [{"status": "firing", "labels": {...}, "startsAt": "2026-01-31T02:00:00Z"}]}.'
        ) from None
    alerts = [_alert(alert, utc(now)) for alert in payload.alerts]
    return Delivery(alerts, group=payload.group_key, truncated=bool(payload.truncated_alerts))


def _alert(sent: _Alert, now: datetime) -> Alert:
    starts_at = _unless_unset(sent.starts_at) or now
    return Alert(
        fingerprint=sent.fingerprint or fingerprint_of(sent.labels),
        status=sent.status,
        labels=sent.labels,
        starts_at=starts_at,
        ends_at=max(starts_at, _unless_unset(sent.ends_at) or now) if sent.status == "resolved" else None,
        annotations=sent.annotations or {},
        expression=expression_of(sent.generator_url or ""),
    )


def _unless_unset(time: datetime | None) -> datetime | None:
    """Go writes an unset time as the year 1."""
    return time.astimezone(UTC) if time and 1970 < time.year < 9999 else None
