-- title: Judged
SELECT name AS run, node_id, verdict, verdicts.note, score, commit_sha[:12] AS commit
FROM verdicts JOIN nodes USING (run_id, node_id) JOIN runs USING (run_id)
ORDER BY runs.rowid, seq;
