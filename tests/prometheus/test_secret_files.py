"""Secrets in files as editors save them."""

import pytest

from connectors.errors import InputError
from connectors.secrets import read_secret


@pytest.mark.parametrize("saved", [b"s3cret", b"s3cret\n", b"s3cret\r\n", b"\xef\xbb\xbfs3cret\r\n"])
def test_a_byte_order_mark_and_a_line_end_are_no_part_of_the_secret(tmp_path, saved):
    (path := tmp_path / "password").write_bytes(saved)
    assert read_secret(path) == "s3cret"


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*password: No such file"):
        read_secret(tmp_path / "password")
