"""Reads a Parquet file as a sheet."""

import json

import pandas as pd

from connectors.errors import InputError
from connectors.files import limits
from connectors.files.sheet import Sheet


def read_parquet(data: bytes) -> Sheet:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError as error:
        raise InputError("reading Parquet needs pyarrow. Run: pip install pyarrow") from error
    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        limits.check_shape(file.metadata.num_rows, file.metadata.num_columns - 1)
        table = file.read()
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError("the Parquet file is damaged or cut short. Copy it again.") from error
    cells = {}
    for position, column in enumerate(table.columns):
        if pyarrow.types.is_map(column.type) or pyarrow.types.is_struct(column.type):
            labels = [json.dumps(dict(pairs or ()), default=str) for pairs in column.to_pylist()]
            cells[position] = pd.Series(labels, dtype=object)
        else:
            cells[position] = column.to_pandas()
    names = table.column_names
    header = ["" if name.startswith("__index_level_") else name for name in names]
    # pandas saves its index after the columns; as the likeliest time, it goes first.
    index = [
        name
        for name in (table.schema.pandas_metadata or {}).get("index_columns", [])
        if isinstance(name, str)
    ]
    order = sorted(cells, key=lambda position: names[position] not in index)
    frame = pd.DataFrame({number: cells[position] for number, position in enumerate(order)})
    return Sheet([header[position] for position in order], frame.set_axis(frame.index + 1))
