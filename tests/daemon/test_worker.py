"""The process for heavy work."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from connectors.context import Context, SeriesInfo
from connectors.errors import RcaError
from connectors.protocol import Batch
from lab.process import wait_for
from rca_agent.daemon.errors import Crashed
from rca_agent.daemon.worker import Worker
from rca_agent.daemon.worker.shared import compact, shared_array, shared_part


@pytest.fixture
def worker():
    worker = Worker()
    worker.start()
    yield worker
    worker.stop()


@pytest.mark.parametrize("way", ["call", "call_in_background"])
def test_work_that_hangs_dies_or_fails_is_ended_and_the_next_is_done(worker, way):
    call = getattr(worker, way)
    with pytest.raises(RcaError, match=r"took over 0\.2 s"):
        call(partial(time.sleep, 3600), timeout=0.2)
    with pytest.raises(Crashed, match="status 9"):
        call(partial(os._exit, 9), timeout=60)
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        call(partial(divmod, 1, 0), timeout=60)
    idle = call(os.getpid, timeout=60)
    os.kill(idle, signal.SIGKILL)
    os.waitid(os.P_PID, idle, os.WEXITED | os.WNOWAIT)
    assert call(os.getppid, timeout=60) == os.getpid()


def test_batches_arrive_as_they_were_sent(worker):
    values = np.random.default_rng(0).random((70, 1300))
    frame = pd.DataFrame(values, np.arange(70.0), [f"s{n}" for n in range(1300)])
    single, context = frame.astype("float32"), Context(series={"s0": SeriesInfo(kind="cpu")})
    frames = [frame, single, single.iloc[5:60], single.iloc[:0]]
    mixed = single.assign(alert=0.1)  # as with the series behind an alert
    *back, last = worker.call(partial(list, [Batch(one, context) for one in (*frames, mixed)]), timeout=60)
    for sent, batch in zip(frames, back, strict=True):
        pd.testing.assert_frame_equal(batch.frame, sent, check_exact=True)
        assert batch.context == context
    pd.testing.assert_frame_equal(last.frame, mixed.astype("float32"), check_exact=True)


def test_a_shared_window_arrives_with_added_series_and_is_not_changed_by_the_worker(worker):
    values = shared_array(3000, 400)
    values[:] = np.random.default_rng(0).random(values.shape)
    values = compact(values, list(range(1, 3000)))
    frame = pd.DataFrame(values.T, np.arange(400.0), [f"s{n}" for n in range(2999)], copy=False)
    before = frame.copy()
    extended, replaced = frame.iloc[3:390].assign(alert=0.1), frame.assign(s7=0.2)
    assert shared_part(frame) and shared_part(extended) and not shared_part(replaced)
    assert not shared_part(frame.iloc[::2]) and not shared_part(frame.iloc[:, 1:].assign(alert=0.1))
    back = worker.call(partial(list, [Batch(one) for one in (frame, extended, replaced)]), timeout=60)
    for sent, batch in zip((frame, extended, replaced), back, strict=True):
        pd.testing.assert_frame_equal(batch.frame, sent.astype("float32"), check_exact=True)
    worker.call(partial(exec, "batch.frame.iloc[:, :] = 0", {"batch": Batch(frame)}), timeout=60)
    pd.testing.assert_frame_equal(frame, before)


def test_each_batch_arrives_whole_although_only_its_difference_is_sent(worker):
    for names, kind in (("abc", "cpu"), ("abcd", "cpu"), ("bde", "cpu"), ("bde", "memory"), ("", "cpu")):
        series = {name: SeriesInfo(kind=kind) for name in names}
        context = Context(calls=tuple(pairwise(names)), series=series)
        sent = Batch(pd.DataFrame(1.0, [0.0], list(names)), context)
        for call in (worker.call, worker.call_in_background):
            [back] = call(partial(list, [sent]), timeout=60)
            assert (list(back.frame.columns), back.context) == (list(names), context)


def test_background_work_stands_still_during_a_call_and_then_goes_on(worker, tmp_path):
    counting = f"""
import builtins, os
builtins.steps = 0
open({str(tmp_path / "begun")!r}, "w").close()
while not os.path.exists({str(tmp_path / "enough")!r}):
    builtins.steps += 1"""
    watching = "[(__import__('time').sleep(0.2), steps)[1] for _ in 'ab']"
    with ThreadPoolExecutor() as pool:
        background = pool.submit(worker.call_in_background, partial(exec, counting, {}), 60)
        wait_for((tmp_path / "begun").exists, "the background job")
        before, after = worker.call(partial(eval, watching, {}), timeout=60)
        assert before == after
        wait_for(lambda: worker.call(partial(eval, "steps", {}), timeout=60) > after, "it to go on")
        (tmp_path / "enough").touch()
        background.result()


def test_the_daemon_leaves_the_heavy_libraries_to_its_worker():
    program = "import sys, rca_agent.cli.serve, rca_agent.daemon.server; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "fastapi" in loaded and not {"scipy", "numba", "statsmodels"} & set(loaded)


def test_a_frugal_process_loads_pyarrow_only_to_read_parquet(tmp_path):
    times = pd.date_range("2027-01-01", periods=3, freq="15s", tz="UTC")
    table = pd.DataFrame({"time": times, "service": "web", "metric": "cpu", "value": [1.0, 2.0, 4.0]})
    table.to_parquet(path := tmp_path / "long.parquet")
    program = f"""
import sys
from rca_agent.daemon.memory import save_memory
save_memory()
import rca_agent.daemon.server
from connectors.files import FileConnector
print("pyarrow" in sys.modules, FileConnector({str(path)!r}).fetch(0, 4e9, 15).frame.to_dict("list"))"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed == """False {'cpu{service="web"}': [1.0, 2.0, 4.0]}\n"""
