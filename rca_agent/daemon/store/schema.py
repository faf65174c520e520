"""The tables of the current format. `graphs`, `changes` and `analyses` are in `migrations/released.py`.

Times are Unix seconds. Those marked "steady" are by the `SteadyClock`, which SQL reads with `steady()`.
"""

TABLES = """
CREATE TABLE incidents (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    status TEXT NOT NULL DEFAULT 'open', -- resolved, expired or merged
    follows INTEGER REFERENCES alerts ON DELETE CASCADE, -- once merged, it redirects to this alert's incident
    cluster TEXT NOT NULL,
    answer INTEGER,                -- the answer that it shows
    revision INTEGER NOT NULL DEFAULT 0,
    error TEXT,                    -- why its last analysis failed
    ruled_out TEXT NOT NULL,       -- JSON: the series that the look-back has ruled out as evidence
    opened_at REAL NOT NULL,
    closed_at REAL,
    longest_pause REAL NOT NULL DEFAULT 0, -- between closing and opening again
    confirmed_cause TEXT,
    confirmed_by TEXT,
    confirmed_kind TEXT
);
CREATE TABLE alerts (              -- one for each firing
    id INTEGER PRIMARY KEY,
    incident INTEGER NOT NULL REFERENCES incidents ON DELETE CASCADE,
    answer INTEGER,                -- the newest that is about this alert; null while it waits for one
    status TEXT NOT NULL DEFAULT 'open', -- resolved or expired
    truncated_group TEXT,          -- the Alertmanager group that hides further alerts
    identity TEXT NOT NULL,        -- a digest of the labels that all replicas share
    condition TEXT,                -- the same without the labels of the exporter
    fingerprint TEXT NOT NULL,
    rule TEXT NOT NULL,            -- cluster, alertname and namespace, a line each
    entity TEXT NOT NULL,          -- the entity that it is about, or ''
    severity INTEGER NOT NULL,     -- 0 is the worst
    claimed_start REAL NOT NULL,   -- by the sender's clock, whereas starts_at is never in the future
    starts_at REAL NOT NULL,
    ends_at REAL,                  -- null while any copy fires
    arrived_at REAL NOT NULL,
    heard_at REAL NOT NULL,        -- steady
    words TEXT NOT NULL,           -- the text that searches match
    labels TEXT NOT NULL,
    annotations TEXT NOT NULL,
    expression TEXT
);
CREATE TABLE copies (              -- what each replica last said of an alert
    id INTEGER PRIMARY KEY,
    alert INTEGER NOT NULL REFERENCES alerts ON DELETE CASCADE,
    labels TEXT NOT NULL,
    finder TEXT NOT NULL,          -- webhook, poll or watch
    claimed_start REAL NOT NULL,
    ends_at REAL
);
CREATE TABLE answers (             -- the fields of each report that queries need
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    incident INTEGER NOT NULL REFERENCES incidents ON DELETE CASCADE, -- the one that holds its alerts
    alert INTEGER,                 -- the alert whose series is the target
    basis TEXT NOT NULL,           -- see `Basis`
    at REAL NOT NULL,
    verdict TEXT NOT NULL,
    cause TEXT,
    confidence REAL,
    kind TEXT,                     -- of the cause's first series
    onset REAL,
    ended REAL,
    involved TEXT NOT NULL DEFAULT '[]', -- JSON: the other suspects and the affected entities
    words TEXT                     -- the text that searches match
);
CREATE TABLE reports (
    answer INTEGER PRIMARY KEY REFERENCES answers ON DELETE CASCADE,
    report BLOB NOT NULL,          -- without its charts, which lists do not need
    charts BLOB NOT NULL
);
CREATE TABLE inputs (              -- the data behind an incident's newest answer
    answer INTEGER PRIMARY KEY REFERENCES answers ON DELETE CASCADE,
    inputs BLOB NOT NULL
);
CREATE TABLE revisions (           -- the answers that an incident has shown
    incident INTEGER NOT NULL REFERENCES incidents ON DELETE CASCADE,
    number INTEGER NOT NULL,
    answer INTEGER NOT NULL REFERENCES answers ON DELETE CASCADE,
    PRIMARY KEY (incident, number)
) WITHOUT ROWID;
CREATE TABLE details (             -- what is added to an answer, or to an analysis that a person asked for
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    answer INTEGER UNIQUE REFERENCES answers ON DELETE CASCADE,
    analysis INTEGER UNIQUE REFERENCES analyses ON DELETE CASCADE,
    answered_at REAL NOT NULL,
    words TEXT,                    -- the text that searches match
    periods BLOB,                  -- the time ranges of findings that were kept from an earlier reading
    findings BLOB
);
CREATE TABLE work (
    kind TEXT NOT NULL,
    subject INTEGER NOT NULL,
    rank INTEGER NOT NULL DEFAULT 0,
    delay REAL NOT NULL DEFAULT 0, -- the longest remaining wait, in case the clock is set back
    due_at REAL NOT NULL DEFAULT 0, -- steady
    version INTEGER NOT NULL DEFAULT (random()), -- a counter would repeat if the row were made again
    crashes INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (kind, subject)
) WITHOUT ROWID;
CREATE TABLE corrections (         -- of the dependency map; a later one overrules an earlier one
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    caller TEXT NOT NULL,
    callee TEXT NOT NULL,
    action TEXT NOT NULL,          -- confirm, reverse or remove
    at REAL,                       -- null if it is older than this table
    author TEXT
);
ALTER TABLE analyses ADD ruled_out TEXT NOT NULL DEFAULT '[]';

CREATE TABLE notification_outbox (
    id INTEGER PRIMARY KEY,
    channel TEXT NOT NULL,
    incident TEXT NOT NULL,
    body BLOB,                     -- dropped once the message is no longer pending
    incident_state BLOB,           -- for an event: the `IncidentState` that it announced, as JSON
    digest TEXT,                   -- for an update: the digest of its body
    state TEXT NOT NULL DEFAULT 'pending', -- sent, failed, or dropped as needless
    queued_at REAL NOT NULL,       -- steady, like the other times
    due_at REAL NOT NULL,
    holds_channel INTEGER NOT NULL DEFAULT 0, -- the service wants no request until due_at
    attempts INTEGER NOT NULL DEFAULT 0,
    tried_at REAL,
    error TEXT
);
CREATE TABLE notification_memory ( -- what a channel stores for an incident, such as its Slack thread
    channel TEXT NOT NULL,
    incident TEXT NOT NULL,
    value BLOB NOT NULL,
    saved_at REAL NOT NULL,
    PRIMARY KEY (channel, incident)
);
"""

INDEXES = """
CREATE VIEW listed AS
    SELECT incidents.*, basis, at, cause, confidence, kind, onset, ended, involved, words
    FROM incidents LEFT JOIN answers ON answers.id = answer;
CREATE INDEX incidents_by_status ON incidents (status, id);
CREATE INDEX incidents_by_end ON incidents (closed_at);
CREATE INDEX incidents_by_cluster ON incidents (cluster, closed_at);
CREATE INDEX incidents_by_follows ON incidents (follows) WHERE follows NOTNULL;
CREATE UNIQUE INDEX alerts_by_identity ON alerts (identity, claimed_start);
CREATE INDEX alerts_by_fingerprint ON alerts (fingerprint);
CREATE INDEX alerts_by_condition ON alerts (condition) WHERE condition NOTNULL;
CREATE INDEX alerts_by_incident ON alerts (incident, severity, starts_at);
CREATE INDEX alerts_by_status ON alerts (status, incident);
CREATE INDEX alerts_waiting ON alerts (rule, starts_at) WHERE answer ISNULL;
CREATE INDEX alerts_by_group ON alerts (truncated_group) WHERE truncated_group NOTNULL;
CREATE INDEX copies_by_alert ON copies (alert);
CREATE INDEX copies_firing ON copies (finder) WHERE ends_at ISNULL;
CREATE INDEX answers_by_incident ON answers (incident);
CREATE INDEX revisions_by_answer ON revisions (answer);
CREATE INDEX work_by_rank ON work (kind, rank, due_at);
CREATE INDEX notification_by_incident ON notification_outbox (incident, channel, id);
CREATE INDEX notification_by_state ON notification_outbox (channel, state, due_at);
CREATE INDEX notification_by_attempt ON notification_outbox (channel, tried_at);
CREATE INDEX notification_by_age ON notification_outbox (queued_at);
CREATE INDEX notification_memory_by_age ON notification_memory (saved_at);
"""
