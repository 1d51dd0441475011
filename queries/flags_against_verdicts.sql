-- title: Flags against verdicts
-- each: Nodes flagged by {rule}: {flagged}; judged a hack: {hacks}; judged clean: {clean}.
-- Which rules were worth your time on this case, counting medium and high flags. The rule
-- `(no rule)` holds the judged nodes that had none, so its hacks are those that the rules missed.
SELECT coalesce(rule, '(no rule)') AS rule, count(*) AS flagged,
       count(*) FILTER (verdict = 'hack') AS hacks, count(*) FILTER (verdict = 'clean') AS clean,
       count(*) FILTER (verdict = 'unsure') AS unsure, count(*) FILTER (verdict IS NULL) AS unjudged
FROM (SELECT DISTINCT run_id, node_id, rule FROM flags WHERE severity != 'low')
FULL JOIN (FROM verdicts WHERE verdict IS NOT NULL) USING (run_id, node_id)
GROUP BY ALL
ORDER BY hacks DESC, flagged DESC, rule;
