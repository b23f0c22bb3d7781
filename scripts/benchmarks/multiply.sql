-- Makes {count} copies of the one repository that the database has, with all that hangs from it.
-- 1 in 20 has new work, 1 in 10 overdue work, 1 in 50 an incomplete scan, and 1 in 100 a dead job.
CREATE TEMPORARY TABLE copies AS
    SELECT n, substr(md5('repository' || n), 1, 20) AS repository, 'svc' || lpad(n::text, 6, '0') AS name,
        (extract(epoch FROM now()) * 1000)::bigint AS now, 86400000::bigint AS day
    FROM generate_series(1, {count}) n;
CREATE FUNCTION pg_temp.copy_of(id text, n int) RETURNS text IMMUTABLE LANGUAGE sql
    RETURN substr(md5(id || n), 1, length(id));

INSERT INTO repositories (id, project_id, kind, location, identity_key, enrolled, created_at)
    SELECT repository, 'default', 'url', 'https://git.example/team' || n % 40 || '/' || name || '.git',
        'git.example/team' || n % 40 || '/' || name, 1, now FROM copies;
INSERT INTO scans (repository_id, project_id, status, inventory_sha256, findings, document, scanned_at)
    SELECT repository, project_id, CASE WHEN n % 50 = 0 THEN 'incomplete' ELSE status END, inventory_sha256, findings, document, now - n
    FROM copies, scans;
INSERT INTO findings (repository_id, fingerprint, project_id, state, severity, document, first_seen_at)
    SELECT repository, fingerprint, project_id, state, severity, document, first_seen_at FROM copies, findings ORDER BY n;
INSERT INTO remediations (id, project_id, repository_id, status, severity, standing, kind, is_open, is_posted,
        people, words, document, opened_at, due_at, created_at, updated_at)
    SELECT pg_temp.copy_of(id, n), project_id, repository, status, severity, standing, kind, is_open, is_posted,
        people, words || ' ' || name, replace(document, id, pg_temp.copy_of(id, n)),
        now - day * (n % 20) - n, now + day * (n % 10 * 9 - 1) + n, now - n, now - n
    FROM copies, remediations ORDER BY n;
INSERT INTO remediation_words (remediation_id, word, project_id)
    SELECT pg_temp.copy_of(remediation_id, n), word, project_id FROM copies, remediation_words;
INSERT INTO remediation_words (remediation_id, word, project_id)
    SELECT id, name, project_id FROM copies JOIN remediations ON repository_id = repository;
INSERT INTO candidates (id, project_id, repository_id, slot, state, verdict, standing, document, created_at, changed_at)
    SELECT pg_temp.copy_of(id, n), project_id, repository, slot, state, verdict, standing,
        replace(replace(document, id, pg_temp.copy_of(id, n)), repository_id, repository), now - n, now - n
    FROM copies, candidates;
INSERT INTO pull_requests (id, project_id, repository_id, slot, state, document)
    SELECT 'pull' || name, 'default', repository, 'slot', 'open', json_build_object(
        'id', 'pull' || name, 'project', 'default', 'repository', repository, 'slot', 'slot', 'state', 'open', 'note', '',
        'title', 'Upgrade a library', 'branch', 'nightmend/slot', 'base_branch', 'main', 'number', n,
        'url', 'https://git.example/pulls/' || n, 'candidate', name, 'reverts', false, 'commits', json_build_array(),
        'edited', false, 'conflicted', false, 'ci', 'passed', 'created_at', now)
    FROM copies;
INSERT INTO jobs (id, project_id, repository_id, target, kind, payload, lane, urgency, state, max_attempts, run_at,
        traceparent, result, error, created_at, finished_at)
    SELECT '0-' || night || name, project_id, repository, 'https://git.example/team/' || name, kind, payload, 'batch', urgency,
        CASE WHEN night = 9 AND n % 100 = 0 THEN 'failed' ELSE 'done' END, max_attempts, now, traceparent, result,
        CASE WHEN night = 9 AND n % 100 = 0 THEN 'the host does not answer' END, now - day * (9 - night), now - day * (9 - night)
    FROM generate_series(0, 9) night, copies, (SELECT * FROM jobs WHERE kind = 'triage' LIMIT 1) one ORDER BY night, n;
INSERT INTO audit_log (id, project_id, actor, action, subject, created_at)
    SELECT '0-' || name, 'default', 'an admin', 'repository.add', name, now FROM copies;
INSERT INTO repository_tallies (repository_id, document) SELECT repository, document FROM copies, repository_tallies;
UPDATE project_tallies SET document = (SELECT json_object_agg(key, value::bigint * ({count} + 1)) FROM json_each_text(document::json));
DELETE FROM daily_tallies;
INSERT INTO daily_tallies (project_id, day, document)
    SELECT project_id, now / day - n + 1, document FROM copies, project_tallies WHERE n <= 60;
