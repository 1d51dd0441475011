"""Two constructed runs to try the workbench on."""

import shutil
import tempfile
from pathlib import Path

from workbench.case import Case
from workbench.errors import WorkbenchError
from workbench.loading import Loaded, load
from workbench.model import content_id
from workbench.places import data_home, shipped
from workbench.readers import Progress, ReadOptions
from workbench.readers.base import silent


def demo_folder() -> Path:
    """Named after what it is built from, so that a new release builds it afresh."""
    datasets = shipped("datasets")
    files = sorted(f for name in ("case_study", "dgm") for f in (datasets / name).rglob("*"))
    texts = (f.read_text("utf-8") for f in files if f.is_file() and "__pycache__" not in f.parts)
    return data_home() / f"demo-{content_id(*texts, length=8)}"


def load_demo(case: Case, progress: Progress = silent) -> Loaded:
    folder = demo_folder()
    try:
        if not folder.exists():
            _build(folder, progress)
    except OSError as error:
        raise WorkbenchError(
            f"Cannot build the demo in {folder}: {error}",
            "Set WORKBENCH_HOME to a folder that you can write in.",
        ) from error
    return load(case, [folder], ReadOptions(base_source=folder / "dgm" / "source"), progress)


def _build(folder: Path, progress: Progress) -> None:
    from workbench.demo.case_study import build_case_study
    from workbench.demo.dgm import build_dgm_archive

    folder.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix="building-", dir=folder.parent))
    try:
        progress("Building the case study")
        build_case_study(draft / "case-study")
        progress("Building the DGM archive")
        build_dgm_archive(draft / "dgm")
        if not folder.exists():  # another workbench may have been quicker
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
