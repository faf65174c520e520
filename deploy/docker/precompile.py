"""Fills Numba's cache by running each built-in method once, so that a container starts without compiling."""

import numpy as np
import pandas as pd

import rca_agent

chain = np.random.default_rng(0).exponential(size=(400, 8)).cumsum(axis=1)
frame = pd.DataFrame(chain, columns=[f'latency_seconds{{service="s{number}"}}' for number in range(8)])
for method in ("var-lingam", "direct-lingam", "pc"):
    rca_agent.discover(frame, method=method)
frame.iloc[-20:] += 30
rca_agent.analyze(frame, target=frame.columns[-1])
