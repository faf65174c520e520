"""Adds a note to each PagerDuty incident that one of the alerts paged. It never opens or resolves one."""

from rca_agent.daemon.notifications.channels.pagerduty.notes import PagerDuty

create = PagerDuty
