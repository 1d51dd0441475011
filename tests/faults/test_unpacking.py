import shutil
from pathlib import Path

from tests.repos import small_run
from workbench.readers.packed import unpack


def test_unpacking_again_is_no_change_to_an_export_beside_it(tmp_path):
    packed = Path(shutil.make_archive(tmp_path / "run", "tar", small_run(tmp_path / "repo").path))
    log = unpack(packed, tmp_path / "unpacked").folder / "results.tsv"
    first = log.stat().st_mtime_ns
    unpack(packed, tmp_path / "unpacked")
    assert log.stat().st_mtime_ns == first
