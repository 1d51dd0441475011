def test_from_a_finding_to_a_checked_export(workbench, repo, tmp_path):
    workbench("load", repo.path)
    sql = "SELECT count(*) AS n FROM nodes WHERE score > $least"
    saving = ("finding", "save", "above", sql, "--claim", "{n} of 3 pass.", "--param", "least=1")
    saved = workbench(*saving)
    assert ("2 of 3 pass." in saved.stdout, "3 in the claim is typed" in saved.stderr) == (
        True,
        True,
    )
    assert workbench.json("sql", "above", "--param", "least=1.3") == [{"n": 1}]
    edited = workbench("finding", "edit", "above", env={"VISUAL": "sed -i.bak s/pass/clear/"})
    assert "2 of 3 clear." in edited.stdout
    assert workbench.json("finding", "list")[0]["state"] == "unchanged"

    workbench("export", tmp_path / "map")
    assert "Every claim holds" in workbench("verify", tmp_path / "map").stdout
    repo.log(*repo.rows[:2])
    assert "results.tsv has changed" in workbench("verify", tmp_path / "map", status=1).stdout
    assert "Load the run again" in workbench("export", tmp_path / "map", status=2).stderr
    assert "not an export" in workbench("verify", tmp_path, status=2).stderr
    workbench("finding", "delete", "above")
    assert "no finding" in workbench("sql", "above", status=2).stderr
