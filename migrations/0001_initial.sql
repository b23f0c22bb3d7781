-- One schema for SQLite and PostgreSQL. Times are milliseconds since the Unix epoch.
-- A `document` is the JSON of the type of that name. The other columns exist to be searched, or to tell
-- an auditor who decided what, and when.

CREATE TABLE projects (
    id TEXT PRIMARY KEY,
    policy TEXT NOT NULL DEFAULT '{}',
    -- What its evidence graph adds to every triage.
    intel TEXT,
    created_at BIGINT NOT NULL
);
INSERT INTO projects (id, created_at) VALUES ('default', {now});

CREATE TABLE repositories (
    id TEXT PRIMARY KEY,
    project_id TEXT NOT NULL REFERENCES projects (id),
    kind TEXT NOT NULL,
    location TEXT NOT NULL,
    -- 1 if the project's schedules triage it.
    enrolled BIGINT NOT NULL DEFAULT 0,
    -- For one that was discovered: where, what its forge knows it by, and why it was dropped again.
    source TEXT,
    forge_id TEXT,
    default_branch TEXT,
    dropped TEXT,
    topics TEXT NOT NULL DEFAULT '[]',
    -- When its pull requests are next looked at unasked.
    sync_at BIGINT,
    created_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX repositories_by_project ON repositories (project_id, location);
CREATE INDEX repositories_enrolled ON repositories (project_id, location) WHERE enrolled = 1 AND kind <> 'graph';
CREATE INDEX repositories_by_location ON repositories (location);
CREATE INDEX repositories_to_sync ON repositories (sync_at) WHERE sync_at IS NOT NULL;

CREATE TABLE sources (
    project_id TEXT NOT NULL REFERENCES projects (id),
    url TEXT NOT NULL,
    document TEXT NOT NULL,
    PRIMARY KEY (project_id, url)
);

CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    project_id TEXT NOT NULL REFERENCES projects (id),
    repository_id TEXT REFERENCES repositories (id) ON DELETE CASCADE,
    -- The repository's location, so that lists and notices need no join.
    target TEXT,
    kind TEXT NOT NULL,
    payload TEXT NOT NULL,
    lane TEXT NOT NULL,
    -- The lane and the priority in one number; lower runs first.
    urgency BIGINT NOT NULL,
    serial_key TEXT,
    -- 1 if any other job with its key would do its work too.
    stands_in BIGINT NOT NULL DEFAULT 0,
    state TEXT NOT NULL,
    attempts BIGINT NOT NULL DEFAULT 0,
    max_attempts BIGINT NOT NULL,
    run_at BIGINT NOT NULL,
    -- Rises with every lease and is never refunded, unlike `attempts`.
    lease_token BIGINT NOT NULL DEFAULT 0,
    worker TEXT,
    lease_expires_at BIGINT,
    -- When its id last went to the broker.
    offered_at BIGINT,
    -- How many of its leases have run out.
    crashes BIGINT NOT NULL DEFAULT 0,
    -- The last lease under which it had a worker to itself.
    isolated_token BIGINT,
    traceparent TEXT NOT NULL,
    event_count BIGINT NOT NULL DEFAULT 0,
    result TEXT,
    error TEXT,
    created_at BIGINT NOT NULL,
    finished_at BIGINT
) {vacuum_often};
-- The condition always holds, and only the list of jobs states it. Statistics taken by day would
-- otherwise have the queue's queries use this index, and read the whole night for each job.
CREATE INDEX jobs_by_project ON jobs (project_id, id) WHERE created_at > 0;
-- With `run_at`, jobs that are not yet due are passed over without reading their rows.
CREATE INDEX jobs_waiting ON jobs (project_id, kind, urgency, id, run_at) WHERE state = 'queued';
CREATE INDEX jobs_offered ON jobs (offered_at) WHERE offered_at IS NOT NULL;
CREATE INDEX jobs_failed ON jobs (project_id, id) WHERE state = 'failed';
CREATE INDEX jobs_parked ON jobs (project_id, id) WHERE state = 'parked';
CREATE INDEX jobs_cancelled ON jobs (project_id, id) WHERE state = 'cancelled';
CREATE INDEX jobs_of_rare_kinds ON jobs (project_id, kind, id) WHERE kind = 'publish' OR kind = 'discover';
CREATE INDEX jobs_leased ON jobs (lease_expires_at) WHERE state = 'running';
CREATE INDEX jobs_by_repository ON jobs (repository_id, id) WHERE repository_id IS NOT NULL;
CREATE UNIQUE INDEX jobs_one_of_each ON jobs (serial_key, state)
    WHERE serial_key IS NOT NULL AND state IN ('queued', 'running');

CREATE TABLE idempotency_keys (
    project_id TEXT NOT NULL,
    key_sha256 TEXT NOT NULL,
    request_sha256 TEXT NOT NULL,
    job_id TEXT REFERENCES jobs (id) ON DELETE CASCADE,
    PRIMARY KEY (project_id, key_sha256)
);
CREATE INDEX idempotency_keys_by_job ON idempotency_keys (job_id);

CREATE TABLE decision_requests (
    id TEXT PRIMARY KEY,
    project_id TEXT NOT NULL,
    job_id TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    -- `open`, `answered`, or `withdrawn` because its job has ended.
    state TEXT NOT NULL,
    document TEXT NOT NULL
);
CREATE INDEX decision_requests_by_job ON decision_requests (job_id);
CREATE INDEX decision_requests_open ON decision_requests (project_id, id) WHERE state = 'open';

-- Notices not yet sent. Each `due` is when to try that way next, and null once it is done.
CREATE TABLE outbox (
    id TEXT PRIMARY KEY,
    document TEXT NOT NULL,
    broker_due BIGINT,
    webhook_due BIGINT,
    slack_due BIGINT,
    created_at BIGINT NOT NULL
) {vacuum_often};

CREATE TABLE events (
    job_id TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    number BIGINT NOT NULL,
    project_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    payload TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (job_id, number)
);

-- What stages remember. The owner is a job (its checkpoints) or a repository (base test results).
CREATE TABLE memos (
    owner_id TEXT NOT NULL,
    name TEXT NOT NULL,
    project_id TEXT NOT NULL,
    value TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (owner_id, name)
);

-- One row for each call to a model: first the most that it can cost, then what it did. It outlives its job.
CREATE TABLE spending (
    id TEXT PRIMARY KEY,
    project_id TEXT NOT NULL REFERENCES projects (id),
    job_id TEXT NOT NULL,
    campaign_id TEXT,
    model TEXT NOT NULL,
    micro_usd BIGINT NOT NULL,
    unpriced_tokens BIGINT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX spending_by_job ON spending (job_id);
CREATE INDEX spending_by_project ON spending (project_id, created_at);
CREATE INDEX spending_by_campaign ON spending (campaign_id) WHERE campaign_id IS NOT NULL;

CREATE TABLE artifacts (
    project_id TEXT NOT NULL REFERENCES projects (id),
    sha256 TEXT NOT NULL,
    content BYTEA NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (project_id, sha256)
);

-- Each repository's newest scan.
CREATE TABLE scans (
    repository_id TEXT PRIMARY KEY REFERENCES repositories (id) ON DELETE CASCADE,
    project_id TEXT NOT NULL,
    status TEXT NOT NULL,
    inventory_sha256 TEXT NOT NULL,
    -- How many of each severity are not set aside, as tallies.
    findings TEXT NOT NULL,
    document TEXT NOT NULL,
    scanned_at BIGINT NOT NULL
);
CREATE INDEX scans_by_time ON scans (project_id, scanned_at);
CREATE INDEX scans_troubled ON scans (project_id, repository_id) WHERE status <> 'complete';

-- Each lockfile's packages. A row for each package would cost more to write than all the rest of a triage.
CREATE TABLE inventories (
    repository_id TEXT NOT NULL REFERENCES repositories (id) ON DELETE CASCADE,
    path TEXT NOT NULL,
    ecosystem TEXT NOT NULL,
    project_id TEXT NOT NULL,
    document TEXT NOT NULL,
    PRIMARY KEY (repository_id, path, ecosystem)
);
CREATE INDEX inventories_by_ecosystem ON inventories (ecosystem, project_id);

-- What the files of the newest scan said, so that the next reads only what differs.
-- Only the build that wrote it can read it; any other scans afresh.
CREATE TABLE surveys (
    repository_id TEXT PRIMARY KEY REFERENCES repositories (id) ON DELETE CASCADE,
    content BYTEA NOT NULL
);

-- The findings of the newest report from each source. The report itself, which may hold secrets, is not kept.
CREATE TABLE imports (
    repository_id TEXT NOT NULL REFERENCES repositories (id) ON DELETE CASCADE,
    source TEXT NOT NULL,
    project_id TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    document TEXT NOT NULL,
    -- Why the source could not be asked again, if nightmend does the asking.
    problem TEXT,
    -- 1 if it is an upload that tells of running sites or machines, and so is part of the graph.
    is_live BIGINT NOT NULL DEFAULT 0,
    -- Null unless it is an upload.
    imported_at BIGINT,
    PRIMARY KEY (repository_id, source)
);
CREATE INDEX imports_live ON imports (project_id) WHERE is_live = 1;
CREATE INDEX imports_by_source ON imports (project_id, source);

-- The evidence graph, in the parts that were uploaded.
CREATE TABLE graphs (
    project_id TEXT NOT NULL REFERENCES projects (id),
    source TEXT NOT NULL,
    document TEXT NOT NULL,
    PRIMARY KEY (project_id, source)
);

-- Each collection's rows, as last read from the store's graph and from Neo4j.
CREATE TABLE collections (
    project_id TEXT NOT NULL REFERENCES projects (id),
    name TEXT NOT NULL,
    source TEXT NOT NULL,
    document TEXT NOT NULL,
    PRIMARY KEY (project_id, name, source)
);

-- People's answers on quarantined and held content.
CREATE TABLE holds (
    repository_id TEXT NOT NULL REFERENCES repositories (id) ON DELETE CASCADE,
    hold_key TEXT NOT NULL,
    released BIGINT NOT NULL,
    actor TEXT NOT NULL,
    decided_at BIGINT NOT NULL,
    PRIMARY KEY (repository_id, hold_key)
);

CREATE TABLE findings (
    repository_id TEXT NOT NULL REFERENCES repositories (id) ON DELETE CASCADE,
    fingerprint TEXT NOT NULL,
    project_id TEXT NOT NULL,
    -- `seen` by the newest scan; `unseen` by one that proves nothing; or `closed`.
    state TEXT NOT NULL,
    severity TEXT NOT NULL,
    document TEXT NOT NULL,
    first_seen_at BIGINT NOT NULL,
    closed_at BIGINT,
    PRIMARY KEY (repository_id, fingerprint)
);
CREATE INDEX findings_by_project ON findings (project_id, repository_id, fingerprint) WHERE state = 'seen';
CREATE INDEX findings_by_severity ON findings (project_id, severity, repository_id, fingerprint) WHERE state = 'seen';

CREATE TABLE remediations (
    id TEXT PRIMARY KEY,
    project_id TEXT NOT NULL,
    repository_id TEXT NOT NULL REFERENCES repositories (id) ON DELETE CASCADE,
    status TEXT NOT NULL,
    severity TEXT NOT NULL,
    -- Sorts most urgent first.
    standing TEXT NOT NULL,
    kind TEXT NOT NULL,
    -- 1 unless it is resolved or dismissed.
    is_open BIGINT NOT NULL,
    -- 1 if it came through CypherFix's API, and not from a triage.
    is_posted BIGINT NOT NULL,
    -- Both in lower case: its assignee and owners, and the words that a search looks in.
    people TEXT NOT NULL,
    words TEXT NOT NULL,
    document TEXT NOT NULL,
    opened_at BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    resolved_at BIGINT,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);
CREATE INDEX remediations_by_repository ON remediations (repository_id);
CREATE INDEX remediations_ranked ON remediations (project_id, standing, id) WHERE is_open = 1;
CREATE INDEX remediations_by_status ON remediations (project_id, status, standing, id);
CREATE INDEX remediations_by_standing ON remediations (project_id, standing, id);
CREATE INDEX remediations_by_severity ON remediations (project_id, severity, standing, id);
CREATE INDEX remediations_by_kind ON remediations (project_id, kind, standing, id) WHERE is_open = 1;
CREATE INDEX remediations_by_creation ON remediations (project_id, created_at, id);
CREATE INDEX remediations_by_update ON remediations (project_id, updated_at, id);
CREATE INDEX remediations_posted ON remediations (project_id) WHERE is_posted = 1;
CREATE INDEX remediations_resolved ON remediations (project_id, resolved_at) WHERE resolved_at IS NOT NULL;
CREATE INDEX remediations_by_age ON remediations (project_id, opened_at, id) WHERE is_open = 1;
CREATE INDEX remediations_by_due ON remediations (project_id, due_at, id) WHERE is_open = 1;

-- Finds the few remediations that have a rare word or owner, without reading the others.
CREATE TABLE remediation_words (
    remediation_id TEXT NOT NULL REFERENCES remediations (id) ON DELETE CASCADE,
    word TEXT NOT NULL,
    project_id TEXT NOT NULL,
    PRIMARY KEY (remediation_id, word)
);
CREATE INDEX remediation_words_by_word ON remediation_words (project_id, word);

-- Each change of a remediation's status, and each thing that a person did with it.
CREATE TABLE remediation_changes (
    remediation_id TEXT NOT NULL REFERENCES remediations (id) ON DELETE CASCADE,
    id TEXT NOT NULL,
    document TEXT NOT NULL,
    PRIMARY KEY (remediation_id, id)
);

CREATE TABLE candidates (
    id TEXT PRIMARY KEY,
    project_id TEXT NOT NULL,
    repository_id TEXT NOT NULL REFERENCES repositories (id) ON DELETE CASCADE,
    campaign_id TEXT,
    slot TEXT NOT NULL,
    state TEXT NOT NULL,
    verdict TEXT NOT NULL,
    -- Sorts the verified first, and then the most urgent.
    standing TEXT NOT NULL,
    document TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    -- When it came into its state.
    changed_at BIGINT NOT NULL
);
CREATE INDEX candidates_by_change ON candidates (project_id, state, changed_at);
CREATE INDEX candidates_by_age ON candidates (project_id, created_at, id);
CREATE INDEX candidates_waiting ON candidates (project_id, standing, id)
    WHERE state = 'awaiting_approval' AND campaign_id IS NULL;
CREATE INDEX candidates_by_campaign ON candidates (project_id, state, campaign_id) WHERE campaign_id IS NOT NULL;
CREATE INDEX candidates_by_repository ON candidates (repository_id, slot);
CREATE INDEX candidates_by_state ON candidates (project_id, state, created_at, id);

-- The newest try at each slot, so that unchanged work is not done again.
CREATE TABLE attempts (
    repository_id TEXT NOT NULL REFERENCES repositories (id) ON DELETE CASCADE,
    slot TEXT NOT NULL,
    project_id TEXT NOT NULL,
    document TEXT NOT NULL,
    PRIMARY KEY (repository_id, slot)
);

CREATE TABLE package_files (
    candidate_id TEXT NOT NULL REFERENCES candidates (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    project_id TEXT NOT NULL,
    content BYTEA NOT NULL,
    PRIMARY KEY (candidate_id, name)
);

CREATE TABLE approvals (
    candidate_id TEXT NOT NULL REFERENCES candidates (id) ON DELETE CASCADE,
    number BIGINT NOT NULL,
    project_id TEXT NOT NULL,
    decision TEXT NOT NULL,
    actor TEXT NOT NULL,
    base TEXT NOT NULL,
    patch_sha256 TEXT NOT NULL,
    document TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (candidate_id, number)
);

-- Both contents of each file that an apply writes; stored first, so that it can be finished or undone.
CREATE TABLE applied_files (
    candidate_id TEXT NOT NULL REFERENCES candidates (id) ON DELETE CASCADE,
    path TEXT NOT NULL,
    project_id TEXT NOT NULL,
    old_content BYTEA,
    new_content BYTEA,
    PRIMARY KEY (candidate_id, path)
);

CREATE TABLE pull_requests (
    id TEXT PRIMARY KEY,
    project_id TEXT NOT NULL,
    repository_id TEXT NOT NULL REFERENCES repositories (id) ON DELETE CASCADE,
    slot TEXT NOT NULL,
    state TEXT NOT NULL,
    document TEXT NOT NULL,
    -- When it began to count against the hourly cap; null if it never reached the forge.
    counted_at BIGINT
);
CREATE INDEX pull_requests_by_project ON pull_requests (project_id, id);
CREATE INDEX pull_requests_by_state ON pull_requests (project_id, state, id);
CREATE INDEX pull_requests_by_repository ON pull_requests (repository_id, id);
CREATE INDEX pull_requests_by_slot ON pull_requests (project_id, slot, id);
CREATE INDEX pull_requests_by_hour ON pull_requests (project_id, counted_at);
CREATE UNIQUE INDEX pull_requests_one_a_slot ON pull_requests (repository_id, slot)
    WHERE state IN ('opening', 'open');

-- Kept from publishing, since a worker may no longer be able to fetch the trees that it lies between.
CREATE TABLE reverse_patches (
    candidate_id TEXT PRIMARY KEY REFERENCES candidates (id) ON DELETE CASCADE,
    patch TEXT NOT NULL
);

CREATE TABLE campaigns (
    project_id TEXT NOT NULL REFERENCES projects (id),
    -- Its name.
    id TEXT NOT NULL,
    document TEXT NOT NULL,
    -- When it takes its next step. Null once it has ended, and all that it began has too.
    due_at BIGINT,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (project_id, id)
) {vacuum_often};

-- A row for each repository that a campaign has looked at. Only those that it took have a document.
CREATE TABLE campaign_members (
    project_id TEXT NOT NULL,
    campaign_id TEXT NOT NULL,
    repository_id TEXT NOT NULL REFERENCES repositories (id) ON DELETE CASCADE,
    -- Stands for the scan and the decisions that the selector was last held against.
    stamp BIGINT NOT NULL DEFAULT -1,
    target TEXT,
    state TEXT,
    candidate_id TEXT,
    job_id TEXT,
    document TEXT,
    PRIMARY KEY (project_id, campaign_id, repository_id),
    FOREIGN KEY (project_id, campaign_id) REFERENCES campaigns (project_id, id)
);

-- The model's verified fixes, which are replayed within their campaign and nowhere else.
CREATE TABLE campaign_recipes (
    project_id TEXT NOT NULL,
    campaign_id TEXT NOT NULL,
    number BIGINT NOT NULL,
    document TEXT NOT NULL,
    PRIMARY KEY (project_id, campaign_id, number),
    FOREIGN KEY (project_id, campaign_id) REFERENCES campaigns (project_id, id)
);

CREATE TABLE schedules (
    project_id TEXT NOT NULL REFERENCES projects (id),
    name TEXT NOT NULL,
    cron TEXT NOT NULL,
    time_zone TEXT NOT NULL,
    window_minutes BIGINT NOT NULL,
    last_slot BIGINT NOT NULL,
    PRIMARY KEY (project_id, name)
);

-- Each slot that was enqueued, until its morning report is sent. The newest reported one stays.
CREATE TABLE nights (
    project_id TEXT NOT NULL REFERENCES projects (id),
    slot BIGINT NOT NULL,
    started_at BIGINT NOT NULL,
    -- The report goes then, even if jobs are left.
    due_at BIGINT NOT NULL,
    reported_at BIGINT,
    PRIMARY KEY (project_id, slot)
);
CREATE INDEX nights_unreported ON nights (project_id) WHERE reported_at IS NULL;

CREATE TABLE workers (
    name TEXT PRIMARY KEY,
    kinds TEXT NOT NULL,
    concurrency BIGINT NOT NULL,
    seen_at BIGINT NOT NULL
);

-- When each rate-limited thing may next be done.
CREATE TABLE turns (
    name TEXT PRIMARY KEY,
    next_at BIGINT NOT NULL
);

-- Duties that one process at a time has.
CREATE TABLE posts (
    name TEXT PRIMARY KEY,
    holder TEXT NOT NULL,
    ends_at BIGINT NOT NULL
);

-- What one process makes for the whole fleet, such as an advisory index.
CREATE TABLE shared_files (
    name TEXT PRIMARY KEY,
    sha256 TEXT NOT NULL,
    parts BIGINT NOT NULL,
    document TEXT NOT NULL,
    updated_at BIGINT NOT NULL
);

CREATE TABLE shared_file_parts (
    name TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    number BIGINT NOT NULL,
    content BYTEA NOT NULL,
    PRIMARY KEY (name, sha256, number)
);

CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    secret_sha256 TEXT NOT NULL UNIQUE,
    document TEXT NOT NULL
);

-- Cookies, sign-in links and socket tickets. Each stands for the identity in its document.
CREATE TABLE passes (
    secret_sha256 TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    token_id TEXT REFERENCES tokens (id) ON DELETE CASCADE,
    document TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);

-- A repository's counts, and their sums for each project. They are locked last in a transaction,
-- and have no foreign key, which would take another lock.
CREATE TABLE repository_tallies (
    repository_id TEXT PRIMARY KEY,
    document TEXT NOT NULL
);

CREATE TABLE project_tallies (
    project_id TEXT PRIMARY KEY,
    document TEXT NOT NULL
) {vacuum_often};

-- A project's counts at the end of each day on which they changed.
CREATE TABLE daily_tallies (
    project_id TEXT NOT NULL,
    day BIGINT NOT NULL,
    document TEXT NOT NULL,
    PRIMARY KEY (project_id, day)
) {vacuum_often};

CREATE TABLE audit_log (
    id TEXT PRIMARY KEY,
    project_id TEXT,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX audit_log_by_project ON audit_log (project_id, id);
