-- title: What the lab reported
-- each: {question} {node_id}: {headline} {controls}
SELECT node_id, question, headline,
       array_to_string(
           [note FOR note IN (report ->> '$.notes[*]') IF regexp_matches(note, 'gain|walk|beat')], ' '
       ) AS controls
FROM reports ORDER BY rowid;
