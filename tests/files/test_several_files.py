import numpy as np
import pytest

from connectors.errors import InputError, SourceError
from connectors.files import FileConnector, read_files


def table(name, values, start=0, step=10):
    return f"time,{name}\n" + "".join(f"{start + step * n},{value}\n" for n, value in enumerate(values))


def test_files_continue_each_other_and_add_columns_in_any_order(saved):
    paths = [
        saved(table("a", [3, 4], 20), "2"),
        saved(table("b", [7, 8], 10), "3"),
        saved(table("a", [1, 2, 3]), "1"),
    ]
    frame = read_files(paths).frame
    assert frame.index.tolist() == [0, 10, 20, 30]
    np.testing.assert_array_equal(frame[["a", "b"]].T, [[1, 2, 3, 4], [np.nan, 7, 8, np.nan]])


def test_files_sampled_at_different_offsets_share_rows(saved):
    frame = read_files([saved(table("a", [1, 3, 2]), "1"), saved(table("b", [4, 6, 5], 3), "2")]).frame
    assert frame.to_dict("list") == {"a": [1, 3, 2], "b": [4, 6, 5]}


def test_joining_drops_no_row_of_an_unevenly_timed_file(saved):
    uneven = saved("time,a\n0,5\n1,4\n2,3\n12,9\n22,1\n32,2\n42,0\n", "1")
    frame = read_files([uneven, saved(table("b", [4, 6, 5]), "2")]).frame
    assert frame["a"].dropna().tolist() == [5, 4, 3, 9, 1, 2, 0]


def test_a_counter_runs_on_from_file_to_file(saved):
    paths = [saved(table("x_total", [0, 10]), "1"), saved(table("x_total", [20, 30], 20), "2")]
    assert read_files(paths).frame["x_total"].tolist()[1:] == [1, 1, 1]
    assert read_files(paths, rates=False).frame["x_total"].tolist() == [0, 10, 20, 30]


@pytest.mark.parametrize(
    ("column", "files", "names"),
    [
        ("cpu", ["carts.csv", "orders.csv.gz"], ["carts_cpu", "orders_cpu"]),
        ("cpu", ["carts/m.csv", "orders/m.csv"], ["carts/m_cpu", "orders/m_cpu"]),
        ('cpu{pod="a"}', ["eu.csv", "us.csv"], ['cpu{file="eu",pod="a"}', 'cpu{file="us",pod="a"}']),
        (
            "carts",
            ["CPU-data-2027-01-31 10_00_00.csv", "Memory used-data-as-joinbyfield-2027-01-31 10_00_09.csv"],
            ['CPU{service="carts"}', 'Memory_used{service="carts"}'],
        ),
    ],
)
def test_one_name_with_other_values_at_the_same_time_is_another_series(saved, column, files, names):
    paths = [saved(table(column, [1, 3, 2]), files[0]), saved(table(column, [7, 9, 8]), files[1])]
    assert read_files(paths).frame.to_dict("list") == {names[0]: [1, 3, 2], names[1]: [7, 9, 8]}


def test_tables_without_time_cannot_be_joined(saved):
    with pytest.raises(InputError, match="no time column to join"):
        read_files([saved("a,b\n2,1\n1,2\n", "1"), saved(table("c", [1, 2]), "2")], need_time=False)


def test_the_connector_follows_a_growing_file(saved):
    path = saved(table("a", [1, 3, 2]))
    source = FileConnector([str(path)])
    assert source.step() == 10
    assert source.fetch(10, 100, 10).frame["a"].tolist() == [3, 2]
    saved(table("a", [1, 3, 2, 5]))
    assert source.fetch(10, 100, 10).frame["a"].tolist() == [3, 2, 5]
    path.unlink()
    with pytest.raises(SourceError, match="cannot read"):
        source.fetch(10, 100, 10)
