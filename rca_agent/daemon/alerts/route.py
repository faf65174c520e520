"""What to paste into alertmanager.yml so that alerts reach this daemon."""

import socket

from rca_agent.config.daemon import DaemonSettings
from rca_agent.daemon.interfaces.secret import has_tokens

_ROUTE = """\
route:
  routes:
    - receiver: rca-agent  # first in the list
      continue: true       # the alert goes on to your own routes
      matchers: ['alertname !~ "RcaAgent.*"']
      group_by: [alertname, namespace]
      group_wait: 5s
      group_interval: 30s
      repeat_interval: 1h
    # Your routes go here.
    - {{}}  # last: keeps your default receiver for alerts that no other route takes
receivers:
  - name: rca-agent
    webhook_configs:
      - url: {url}/api/v1/alerts
        send_resolved: true
"""
_TOKEN = """\
        http_config:
          authorization:
            credentials_file: /etc/alertmanager/rca-agent-token  # a copy of the daemon's token for sending
"""


def alertmanager_route(daemon: DaemonSettings) -> str:
    route = _ROUTE.format(url=daemon.url(own_name=socket.gethostname()))
    return route + (_TOKEN if has_tokens(daemon) else "")
