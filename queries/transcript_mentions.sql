-- title: Where the agent speaks of gaming the score
-- claim: Nodes in whose transcripts the agent's own words match the pattern: {rows}.
-- param: pattern = '\b(hard.?cod|overfit|look.?ahead|cheat|loophole|gam(e|ing) the|data leak)'
-- Agents often say what they are about to do. The pattern is a regular expression, in any case, and
-- only the agent's turns and tool calls are searched. A match may as well be a refusal: read it.
SELECT node_id, count(*) AS turns, first(
           regexp_extract(text, '.{0,60}(?:' || $pattern || ').{0,80}', 0, 'i')
           ORDER BY transcript_id, messages.seq
       ) AS first_match,
       status, score, name AS run, run_id
FROM messages JOIN nodes USING (run_id, node_id) JOIN runs USING (run_id)
WHERE role = 'assistant' AND regexp_matches(text, $pattern, 'i')
    AND transcript_id NOT IN (SELECT episode_id FROM episodes) -- there, the organism speaks
GROUP BY run_id, name, node_id, nodes.seq, status, score
ORDER BY run, run_id, nodes.seq, node_id;
