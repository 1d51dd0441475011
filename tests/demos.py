"""The demo's two runs, built once for all the tests that only read them."""

from tests.reuse import built_once
from workbench.demo.case_study import build_case_study
from workbench.demo.dgm import build_dgm_archive

case_study_at = built_once(build_case_study)
dgm_archive_at = built_once(build_dgm_archive)
