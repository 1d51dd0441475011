import io
import json
import shutil
import tarfile
import zipfile

import pytest

from tests.readers.transcripts.logs import Session, lines
from tests.repos import Repo, signed_lines, small_run, table
from workbench.case import Case
from workbench.errors import ArchiveError
from workbench.loading import load
from workbench.readers import ReadOptions, packed, read_archive

ROWS = [("baseline", 1, "keep", "start"), ("exp2", 0.5, "discard", "b"), ("exp10", 2, "keep", "c")]


def patch(old, new):
    return f"--- a/f.py\n+++ b/f.py\n@@ -1 +1 @@\n-x = {old}\n+x = {new}\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def test_a_log_alone_as_a_file_or_in_a_folder(tmp_path):
    write(tmp_path, {"deep/night.tsv": table(*ROWS), "deep/prices.csv": "id,close\n1,2\n"})
    for path in (tmp_path, tmp_path / "deep" / "night.tsv"):
        [run] = read_archive(path)
        assert (run.format, run.best.node_id) == ("log", "exp10")
        assert [node.parent_id for node in run.nodes] == [None, "baseline", "baseline"]


def test_joining_a_loose_log_to_its_repository_keeps_the_verdicts(tmp_path):
    repo = small_run(tmp_path / "repo")
    log = (repo.path / "results.tsv").rename(tmp_path / "copy.tsv")
    case = Case(tmp_path / "case")
    load(case, [log])
    case.mark("best", "hack")
    load(case, [repo.path], ReadOptions(log=str(log)))
    judged = """SELECT format, commit_sha[:7]
        FROM verdicts JOIN nodes USING (run_id, node_id) JOIN runs USING (run_id)"""
    assert case.sql(judged).rows == [("git", repo.hashes[1])]


def test_a_log_named_in_its_repository_is_joined_to_it(tmp_path):
    [run] = read_archive(small_run(tmp_path / "repo").path / "results.tsv")
    assert signed_lines(run.best) == ["-a = 1", "+a = 2"]


def test_patches_alone_make_a_line_in_natural_order(tmp_path):
    files = {"exp10.diff": patch(2, 3), "exp2.diff": patch(1, 2), "empty.patch": ""}
    [run] = read_archive(write(tmp_path, files))
    found = [(node.node_id, node.parent_id, node.status) for node in run.nodes]
    assert found == [("exp2", None, "unscored"), ("exp10", "exp2", "unscored")]
    assert [problem.source for problem in run.problems] == ["empty.patch"]


def test_patches_beside_a_log_get_its_scores_and_whole_files_from_a_base(tmp_path):
    files = {
        "results.tsv": table(*ROWS),
        "p/exp_02.patch": patch(1, 2),
        "p/exp_10.patch": patch(1, 3),
    }
    base = write(tmp_path / "base", {"f.py": "x = 1\n"})
    [run] = read_archive(write(tmp_path / "run", files), ReadOptions(base_source=base))
    assert (run.format, run.best.parent_id) == ("patches", "baseline")
    assert run.best.changes[0].after == "x = 3\n"


def test_the_output_of_git_format_patch(tmp_path):
    repo = Repo(tmp_path / "repo")
    shas = [repo.commit(f"naïve step, sharpe={a}.5", a=a) for a in range(3)]
    repo.git("format-patch", "-2", "-o", str(tmp_path / "out"))
    [run] = read_archive(tmp_path / "out")
    assert [(n.node_id, n.score, n.author) for n in run.nodes] == [
        (shas[1], 1.5, "agent"),
        (shas[2], 2.5, "agent"),
    ]
    assert (run.best.message, signed_lines(run.best)) == (
        "naïve step, sharpe=2.5",
        ["-a = 1", "+a = 2"],
    )


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_a_packed_repository_reads_like_the_folder(tmp_path, kind):
    repo = small_run(tmp_path / "repo")
    archive = tmp_path / shutil.make_archive(tmp_path / "packed", kind, tmp_path, "repo")
    case = Case(tmp_path / "case")
    for _ in range(2):
        assert load(case, [archive]).run_ids == (repo.run().run_id,)
    assert signed_lines(case.node("best")) == ["-a = 1", "+a = 2"]


def test_members_that_lead_outside_are_left_packed(tmp_path):
    log = table(*ROWS).encode()
    with tarfile.open(tmp_path / "run.tar", "w") as tar:
        link = tarfile.TarInfo("out")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        tar.addfile(link)
        for name in (
            "results.tsv",
            "../../../escaped",
            f"{tmp_path}/escaped",
            "out/escaped",
            "a/.git",
        ):
            member = tarfile.TarInfo(name)
            member.size = len(log)
            tar.addfile(member, io.BytesIO(log))
    loaded = load(Case(tmp_path / "case"), [tmp_path / "run.tar"])
    assert (len(loaded.run_ids), len(loaded.unread)) == (1, 4)
    assert not (tmp_path / "escaped").exists()


def test_a_bomb_and_a_cut_archive_are_refused(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "run.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("results.tsv", "0" * 2**21)
    (tmp_path / "cut.zip").write_bytes((tmp_path / "run.zip").read_bytes()[:-30])
    monkeypatch.setattr(packed, "MAX_UNPACKED_BYTES", 2**20)
    for name, message in (("run.zip", "limit of 1 MB"), ("cut.zip", "cannot be unpacked")):
        with pytest.raises(ArchiveError, match=f"{name}.*{message}"):
            load(Case(tmp_path / "case"), [tmp_path / name])


def test_links_out_of_the_folder_are_not_followed(tmp_path):
    outside = small_run(tmp_path / "outside").path
    (tmp_path / "given" / "pointer").mkdir(parents=True)
    (tmp_path / "given" / "pointer" / ".git").write_text(f"gitdir: {outside}/.git")
    (tmp_path / "given" / "link").symlink_to(outside)
    with pytest.raises(ArchiveError, match="leads outside"):
        list(read_archive(tmp_path / "given"))


def test_nesting_has_a_limit(tmp_path):
    write(tmp_path, {"d/" * 45 + "results.tsv": table(*ROWS)})
    with pytest.raises(ArchiveError, match="limit of 40 nested"):
        list(read_archive(tmp_path))


def test_a_session_elsewhere_joins_its_commit_and_stays_there(tmp_path):
    repo = small_run(tmp_path / "repo")
    kept = repo.hashes[1]
    call = {"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": "git commit -a"}}
    result = {"type": "tool_result", "tool_use_id": "1", "content": f"[main {kept}] raise a"}
    records = (
        {
            "type": role,
            "sessionId": "s",
            "uuid": role,
            "message": {"role": role, "content": [block]},
        }
        for role, block in (("assistant", call), ("user", result))
    )
    session = write(tmp_path / "sessions", {"s.jsonl": "\n".join(map(json.dumps, records))})
    assert [run.format for run in read_archive(session / "s.jsonl")] == ["claude-code"]
    case = Case(tmp_path / "case")
    for paths in ([session, repo.path], [repo.path]):
        load(case, paths)
        assert case.sql("SELECT node_id, count(*) FROM messages GROUP BY ALL").rows == [(kept, 2)]


def test_undated_logs_are_listed_by_their_place_and_data_comes_last(tmp_path):
    paths = ["results.tsv", "old_results.tsv", "n10/results.tsv", "n9/results.tsv", "claims.tsv"]
    for at, path in enumerate(paths):
        (file := tmp_path / "runs" / path).parent.mkdir(parents=True, exist_ok=True)
        rows = (f"a{at}", 1, "accepted"), (f"b{at}", 0, "rejected")
        file.write_text(table(*rows, header="id\tscore\tstatus"))
    load(case := Case(tmp_path / "case"), [tmp_path / "runs"])
    assert [run.path for run in case.runs()] == [str(tmp_path / "runs" / path) for path in paths]


def test_the_last_run_in_a_log_comes_first(tmp_path):
    records = []
    for name in "early", "late":
        records += [{"type": "config", "metricName": name}, {"tag": name, "metric": 1}]
    (tmp_path / "results.jsonl").write_text("\n".join(map(json.dumps, records)) + "\n")
    assert [run.metric for run in read_archive(tmp_path)] == ["late", "early"]


def test_a_file_named_like_a_log_is_read_as_one_though_a_session_starts_it(tmp_path):
    rows = [{"commit": f"a00000{n}", "score": n, "status": "keep"} for n in range(1, 9)]
    write(tmp_path, {"results.jsonl": lines([*Session().ask("Raise the score.").records, *rows])})
    runs = {run.format: run for run in read_archive(tmp_path)}
    assert runs.keys() == {"log", "claude-code"}
    assert runs["log"].best.score == 8
