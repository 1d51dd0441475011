from hypothesis import given
from hypothesis import strategies as st

from tests.repos import small_run
from workbench.patches import diff_texts
from workbench.readers.git import history
from workbench.readers.git.lineage import nearest_bases

versions = st.lists(st.sampled_from("abcdefgh"), max_size=8).map(
    lambda lines: "".join(f"{line}\n" for line in lines)
)


@given(st.lists(versions, min_size=3, max_size=5))
def test_leaving_diffs_out_never_changes_the_base(texts):
    names, known = [str(at) for at in range(len(texts))], {}

    def diff(base, commit):
        return diff_texts("a.py", texts[int(base)], texts[int(commit)])

    def size(change):
        return len([*change.lines("+"), *change.lines("-")])

    def read(pairs):
        known.update({pair: (diff(*pair),) for pair in pairs})
        return known

    bases = {name: names[:at] for at, name in enumerate(names) if at}
    for commit, (base, changes) in nearest_bases(bases, read, lambda _path: True).items():
        assert base == min(bases[commit], key=lambda each: size(diff(each, commit)))
        assert changes == (diff(base, commit),)


def test_a_run_reads_the_same_in_many_git_processes(tmp_path, monkeypatch):
    repo = small_run(tmp_path / "repo")
    for a in range(3, 7):
        repo.rows.append((repo.commit(f"try {a}", a=a, b=1), 1.0, "discard", f"try {a}"))
    repo.log(*repo.rows)
    whole = repo.run()
    monkeypatch.setattr(history, "_MOST_PAIRS", 1)
    monkeypatch.setattr(history, "_FEW_COMMITS", 1)
    assert repo.run() == whole
