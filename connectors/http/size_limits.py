"""The messages with which stores reject a query as too large. Its status is that of any wrong query."""

import re

_MESSAGES = (
    # Prometheus
    r"too many (samples|points)|maximum resolution",
    # VictoriaMetrics
    r"search\.max(Samples|Points|Series|UniqueTimeseries|ResponseSeries|MemoryPerQuery)|not enough memory",
    # Thanos
    r"limit \d+ violated|exceeded (series|samples|chunks|bytes|postings) limit",
    # Mimir
    r"max-(chunk|series-per-query|estimated-)|query-length",
    # Cortex, on which Amazon's store is built
    r"max number of (series|chunk|samples)|(chunks|chunks size|data size) limit|time range exceeds the limit",
    # Tempo
    r"trace exceeds max size",
    # gRPC, between the parts of a store
    r"larger than (the )?max",
)
TOO_LARGE = re.compile("|".join(_MESSAGES))
