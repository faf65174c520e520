"""The tables. Script N takes a database from format N to N + 1: add scripts, and never edit a released one.

Times are Unix seconds. Those of timers are by the steady clock, which SQL reads with `steady()`.
The tables `graphs`, `changes` and `analyses` are in `released.py`.
"""

from rca_agent.daemon.store.released import RELEASED

_TABLES = """
CREATE TABLE incidents (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    status TEXT NOT NULL DEFAULT 'open', -- resolved, expired or merged
    follows INTEGER REFERENCES alerts ON DELETE CASCADE, -- once merged, its id leads where this alert is
    cluster TEXT NOT NULL,
    answer INTEGER,                -- the one that it shows
    revision INTEGER NOT NULL DEFAULT 0,
    error TEXT,                    -- why its last analysis failed
    usual TEXT NOT NULL,           -- the series that the look-back has ruled out as evidence
    opened_at REAL NOT NULL,
    closed_at REAL,
    longest_pause REAL NOT NULL DEFAULT 0, -- between closing and opening again
    confirmed_cause TEXT,
    confirmed_by TEXT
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
    entity TEXT NOT NULL,          -- whom it is about, if anyone
    severity INTEGER NOT NULL,     -- 0 is the worst
    claimed_start REAL NOT NULL,   -- by the sender's clock, whereas starts_at is never in the future
    starts_at REAL NOT NULL,
    ends_at REAL,                  -- null while any copy fires
    arrived_at REAL NOT NULL,
    heard_at REAL NOT NULL,        -- steady
    words TEXT NOT NULL,           -- for the list's filter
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
CREATE TABLE answers (             -- as much of each report as queries need
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    incident INTEGER NOT NULL REFERENCES incidents ON DELETE CASCADE, -- that holds its alerts
    alert INTEGER,                 -- whose series is the target
    basis TEXT NOT NULL,           -- see `Basis`
    at REAL NOT NULL,
    verdict TEXT NOT NULL,
    cause TEXT,
    confidence REAL,
    kind TEXT,                     -- of the cause's first series
    onset REAL,
    ended REAL,
    involved TEXT NOT NULL DEFAULT '[]', -- the cause's rivals and victims
    words TEXT                     -- for the list's filter
);
CREATE TABLE reports (
    answer INTEGER PRIMARY KEY REFERENCES answers ON DELETE CASCADE,
    report BLOB NOT NULL,          -- without its charts, which lists do not need
    charts BLOB NOT NULL
);
CREATE TABLE inputs (              -- what an incident's newest answer was given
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
    words TEXT,                    -- for the list's filter
    periods BLOB,                  -- of the findings that an earlier reading gave
    findings BLOB
);
CREATE TABLE work (
    kind TEXT NOT NULL,
    subject INTEGER NOT NULL,
    rank INTEGER NOT NULL DEFAULT 0,
    delay REAL NOT NULL DEFAULT 0, -- the most that is left to wait, whatever the clock says at a restart
    due_at REAL NOT NULL DEFAULT 0, -- steady
    version INTEGER NOT NULL DEFAULT (random()), -- a count would repeat when a row is deleted and made again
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
ALTER TABLE analyses ADD usual TEXT NOT NULL DEFAULT '[]';

-- Earlier releases made these two when they first had something to send.
CREATE TABLE IF NOT EXISTS notification_outbox (
    id INTEGER PRIMARY KEY,
    channel TEXT NOT NULL,
    incident TEXT NOT NULL,
    cause TEXT,
    body BLOB,                     -- dropped once the message is no longer pending
    state TEXT NOT NULL DEFAULT 'pending', -- sent, failed, or dropped as needless
    queued_at REAL NOT NULL,       -- steady, like the other times
    due_at REAL NOT NULL,
    holds_channel INTEGER NOT NULL DEFAULT 0, -- the service wants no request until due_at
    attempts INTEGER NOT NULL DEFAULT 0,
    tried_at REAL,
    error TEXT
);
ALTER TABLE notification_outbox ADD stance BLOB; -- what an event said
ALTER TABLE notification_outbox ADD digest TEXT; -- of an update, which holds a state instead of an event
CREATE TABLE IF NOT EXISTS notification_memory ( -- what a channel keeps of an incident, such as its thread
    channel TEXT NOT NULL,
    incident TEXT NOT NULL,
    value BLOB NOT NULL,
    saved_at REAL NOT NULL,
    PRIMARY KEY (channel, incident)
);
"""

_INDEXES = """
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
DROP INDEX IF EXISTS notification_by_incident;
CREATE INDEX notification_by_incident ON notification_outbox (incident, channel, id);
CREATE INDEX IF NOT EXISTS notification_by_state ON notification_outbox (channel, state, due_at);
CREATE INDEX IF NOT EXISTS notification_by_attempt ON notification_outbox (channel, tried_at);
CREATE INDEX IF NOT EXISTS notification_by_age ON notification_outbox (queued_at);
CREATE INDEX IF NOT EXISTS notification_memory_by_age ON notification_memory (saved_at);
"""

_REPLACED = ("incidents", "alerts", "reports", "inputs", "revisions", "details")

# In format 2, each alert or storm was an inquiry with answers of its own, and one of them led the incident.
_FROM_FORMAT_2 = """
CREATE TEMP TABLE newest (inquiry INTEGER PRIMARY KEY, answer INTEGER);
INSERT INTO newest SELECT inquiry, old_reports.rowid FROM inquiries JOIN old_reports
    ON inquiry = id AND old_reports.revision = inquiries.revision;

INSERT INTO sqlite_sequence SELECT 'incidents', seq FROM sqlite_sequence WHERE name = 'old_incidents';
INSERT INTO incidents
    SELECT old.id, old.status, (SELECT min(id) FROM old_alerts WHERE inquiry = follows),
        coalesce(cluster, ''), iif(old.status = 'merged', NULL, answer), old.revision, error,
        coalesce(usual, '[]'), old.opened_at, old.closed_at, longest_pause, confirmed_cause, NULL
    FROM old_incidents AS old LEFT JOIN inquiries ON inquiries.id = lead
        LEFT JOIN newest ON newest.inquiry = lead LEFT JOIN old_details ON old_details.inquiry = lead;
INSERT INTO alerts
    SELECT old.id, incident, answer,
        iif(ends_at NOTNULL AND truncated_group ISNULL, 'resolved', status), truncated_group,
        identity, condition, fingerprint, cluster || char(10) || alertname || char(10) || namespace,
        coalesce((SELECT ltrim(value, '/') FROM json_each(finding, '$.about')
            WHERE old.subject = inquiries.subject ORDER BY length(value) DESC), old.subject),
        old.severity, claimed_start, starts_at, ends_at, opened_at, heard_at,
        old.words || coalesce(' ' || lower(substr(json_extract(annotations, '$.description'), 1, 1000)), ''),
        labels, annotations, expression
    FROM old_alerts AS old JOIN inquiries ON inquiries.id = old.inquiry LEFT JOIN newest USING (inquiry);
INSERT INTO copies SELECT NULL, id, labels, finder, claimed_start, ends_at FROM old_alerts;
INSERT INTO answers (id, incident, alert, basis, at, verdict, cause)
    SELECT old.rowid, incident, (SELECT alert.id FROM old_alerts AS alert JOIN inquiries AS own
            ON own.id = alert.inquiry WHERE own.id = old.inquiry
            ORDER BY alert.subject != own.subject, alert.severity, starts_at, alert.id),
        iif(settled OR due_at ISNULL, 'full', 'partial'), at, old.verdict, old.cause
    FROM old_reports AS old JOIN inquiries ON id = inquiry;
UPDATE answers SET confidence = json_extract(finding, '$.confidence'), words = inquiries.words,
        onset = iif(answers.cause ISNULL, NULL, coalesce(inquiries.onset, at)),
        ended = json_extract(finding, '$.recovered')
    FROM newest JOIN inquiries ON inquiries.id = inquiry WHERE answers.id = answer;
INSERT INTO revisions SELECT incident, number, old_reports.rowid
    FROM old_revisions JOIN old_reports USING (inquiry, revision);
INSERT INTO details (id, answer, analysis, answered_at, findings)
    SELECT id, answer, analysis, answered_at, findings FROM old_details LEFT JOIN newest USING (inquiry);
UPDATE analyses SET usual = old_details.usual FROM old_details WHERE analysis = analyses.id;

INSERT INTO work (kind, subject, rank) SELECT 'answer', incident, min(severity + iif(revision, 10, 0))
    FROM inquiries WHERE due_at NOTNULL GROUP BY incident;
INSERT INTO work (kind, subject) SELECT 'notify', id FROM old_incidents WHERE news_at NOTNULL;
INSERT INTO work (kind, subject) SELECT 'case', id FROM old_incidents WHERE case_due;
INSERT INTO work (kind, subject) SELECT 'details', id FROM old_details WHERE due_at NOTNULL;

INSERT INTO corrections (caller, callee, action)
    SELECT caller, callee, iif(present, 'confirm', 'remove') FROM edits ORDER BY rowid;

CREATE TABLE IF NOT EXISTS notification_stances (message INTEGER PRIMARY KEY, stance BLOB);
CREATE TABLE IF NOT EXISTS notification_updates (message INTEGER PRIMARY KEY, digest TEXT);
UPDATE notification_outbox SET stance = (SELECT stance FROM notification_stances WHERE message = id),
    digest = (SELECT digest FROM notification_updates WHERE message = id);

DROP TABLE notification_stances; DROP TABLE notification_updates; DROP TABLE edits; DROP TABLE newest;
DROP TABLE old_details; DROP TABLE old_revisions; DROP TABLE old_alerts; DROP TABLE inquiries;
DROP TABLE old_incidents;
"""

_RENAMES = "".join(f"ALTER TABLE {name} RENAME TO old_{name};" for name in _REPLACED)
MIGRATIONS = [
    *RELEASED,
    _RENAMES + _TABLES + _FROM_FORMAT_2 + _INDEXES,
    "ALTER TABLE incidents ADD confirmed_kind TEXT",
]

# The large tables move after the script, a few rows at a time, or the disk would need room for three copies.
# Each statement takes the rows of its table that are `moving`.
MOVES = {
    "old_inputs": """INSERT INTO inputs SELECT answer, inputs FROM (SELECT inputs, (SELECT max(rowid)
        FROM old_reports WHERE inquiry = moving.inquiry AND at = moving.at) AS answer FROM moving)
        WHERE answer NOTNULL""",
    "old_reports": "INSERT INTO reports SELECT id, report, charts FROM moving",
}
