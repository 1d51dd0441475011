"""Build an expensive folder once, and hand it to each test as new."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path


def built_once(build):
    """For a function that fills a folder with files that do not depend on where they lie."""

    @cache
    def original():
        build(folder := _scratch() / "folder")
        return folder

    def copy(folder):
        return shutil.copytree(original(), folder, symlinks=True, dirs_exist_ok=True)

    return copy


def rewound(build):
    """For a folder that holds its own path: it is put back as it was built, in the same place."""

    @cache
    def built():
        scratch = _scratch()
        result = build(scratch / "folder")
        shutil.copytree(scratch / "folder", scratch / "as-built", symlinks=True)
        return scratch, result

    def rewind():
        scratch, result = built()
        shutil.rmtree(scratch / "folder")
        shutil.copytree(scratch / "as-built", scratch / "folder", symlinks=True)
        return result

    return rewind


def _scratch():
    scratch = tempfile.mkdtemp(prefix="reused-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    return Path(scratch)
