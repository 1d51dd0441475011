-- title: What the lab reported
-- each: {run}, {asked}: {headline} {notes}
SELECT name AS run, node_id, concat_ws(' ', question, node_id, nullif(subject, '')) AS asked, headline,
       coalesce(array_to_string(report ->> '$.notes[*]', ' '), '') AS notes
FROM reports JOIN runs USING (run_id) ORDER BY runs.rowid, reports.rowid;
