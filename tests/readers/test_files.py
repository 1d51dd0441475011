import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.errors import ArchiveError
from workbench.readers.files import MAX_FILE_BYTES, decode, read_text

TEXT = "commit\tscore µs\r\nabc1234\t“0.5”\r\n"
WIDE = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", *WIDE])
def test_a_text_reads_the_same_however_it_was_saved(encoding):
    assert decode(TEXT.encode(encoding)) == TEXT


@given(st.text(st.characters(codec="utf-8", min_codepoint=1)), st.sampled_from(["utf-8", *WIDE]))
def test_a_byte_order_mark_settles_the_encoding(text, encoding):
    assert decode(("\ufeff" + text).encode(encoding)) == text


@given(st.binary())
def test_any_bytes_give_text_that_can_be_stored(data):
    text = decode(data)
    assert text.encode().decode() == text


def test_a_damaged_byte_does_not_garble_the_rest_of_utf8():
    assert decode("naïve → é".encode()[:-1]) == "naïve → \ufffd"


def test_a_link_is_followed_only_inside_the_archive(tmp_path):
    archive = tmp_path / "archive"
    archive.mkdir()
    (archive / "log").write_text("inside")
    (tmp_path / "log").write_text("outside")
    (archive / "near").symlink_to("log")
    (archive / "far").symlink_to(tmp_path)
    assert read_text(archive / "near", archive) == "inside"
    for path in (archive / "far" / "log", archive / ".." / "log"):
        with pytest.raises(ArchiveError, match="log leads outside"):
            read_text(path, archive)


def huge(path):
    with path.open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "is missing"),
        (os.mkfifo, "is not a regular file"),
        (os.mkdir, "is not a regular file"),
        (lambda path: path.symlink_to(path), "cannot be read"),
        (huge, "is over the limit of 256 MB"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(tmp_path, make, cause):
    make(tmp_path / "log")
    with pytest.raises(ArchiveError, match=f"log {cause}"):
        read_text(tmp_path / "log", tmp_path)
