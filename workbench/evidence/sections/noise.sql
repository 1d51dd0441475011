-- title: Gain or noise
-- each: {run}: {verdict}. {reason}
SELECT name AS run, verdict, reason FROM progress JOIN runs USING (run_id) ORDER BY runs.rowid;
