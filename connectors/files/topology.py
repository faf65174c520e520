import pandas as pd


def read_topology(path):
    return tuple(pd.read_csv(path, dtype=str).itertuples(index=False, name=None))
