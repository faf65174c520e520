import pandas as pd

from connectors.protocol import Batch


def join(frames):
    return pd.concat(frames).sort_index() if len(frames) > 1 else frames[0]


def read_files(paths, *, rates=True):
    frames = [pd.read_csv(p, index_col=0, float_precision="round_trip").astype(float) for p in paths]
    frame = join(frames)
    return Batch(pd.DataFrame(frame.to_numpy(), frame.index.astype(float), frame.columns))
