"""The tables. Script N takes a database from version N to N + 1: add scripts, and never edit a released one.

Times are Unix seconds.
"""

MIGRATIONS = [
    """
    CREATE TABLE incidents (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        status TEXT NOT NULL DEFAULT 'open',
        started_at REAL NOT NULL,  -- of the first alert, by its sender's clock
        opened_at REAL NOT NULL,
        heard_at REAL NOT NULL,
        closed_at REAL,
        truncated_group TEXT,      -- the Alertmanager group that hides some of its alerts
        due_at REAL,               -- of the next analysis; this column is the work queue
        severity INTEGER NOT NULL, -- of its worst alert
        analysed_at REAL,
        revision INTEGER NOT NULL DEFAULT 0,
        error TEXT,
        crashes INTEGER NOT NULL DEFAULT 0, -- of the process that analysed it
        cause TEXT,                -- the newest report's first
        onset REAL,
        confirmed_cause TEXT,
        case_due INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX incidents_by_status ON incidents (status, id);
    CREATE INDEX incidents_by_due ON incidents (revision > 0, severity, due_at) WHERE due_at IS NOT NULL;
    CREATE INDEX incidents_by_cause ON incidents (coalesce(confirmed_cause, cause), id);

    CREATE TABLE alerts (
        id INTEGER PRIMARY KEY,
        incident INTEGER NOT NULL REFERENCES incidents ON DELETE CASCADE,
        identity TEXT NOT NULL,    -- a digest of the labels that both replicas of a pair share
        fingerprint TEXT NOT NULL,
        severity INTEGER NOT NULL, -- 0 is the worst
        starts_at REAL NOT NULL,
        ends_at REAL,              -- null while it fires
        finder TEXT NOT NULL,      -- webhook, poll or watch
        words TEXT NOT NULL,       -- for the list's filter
        labels TEXT NOT NULL,
        annotations TEXT NOT NULL,
        expression TEXT
    );
    CREATE UNIQUE INDEX alerts_by_identity ON alerts (identity, starts_at);
    CREATE INDEX alerts_by_fingerprint ON alerts (fingerprint);
    CREATE INDEX alerts_by_incident ON alerts (incident, severity, starts_at);
    CREATE INDEX alerts_firing ON alerts (incident) WHERE ends_at IS NULL;

    CREATE TABLE ties (
        tie TEXT NOT NULL,
        incident INTEGER NOT NULL REFERENCES incidents ON DELETE CASCADE,
        PRIMARY KEY (tie, incident)
    ) WITHOUT ROWID;
    CREATE INDEX ties_by_incident ON ties (incident);

    CREATE TABLE reports (
        incident INTEGER NOT NULL REFERENCES incidents ON DELETE CASCADE,
        revision INTEGER NOT NULL,
        at REAL NOT NULL,
        verdict TEXT NOT NULL,
        cause TEXT,
        report BLOB NOT NULL,      -- without its charts, which lists do not need
        charts BLOB NOT NULL,
        PRIMARY KEY (incident, revision)
    );

    CREATE TABLE graphs (
        data_end REAL NOT NULL UNIQUE,
        learned_at REAL NOT NULL,
        settings TEXT NOT NULL,
        edge_count INTEGER NOT NULL,
        graph BLOB NOT NULL
    );
    """,
    """
    CREATE TABLE inputs (          -- of an incident's newest answer, to make a case of it
        incident INTEGER PRIMARY KEY REFERENCES incidents ON DELETE CASCADE,
        revision INTEGER NOT NULL,
        inputs BLOB NOT NULL
    );
    """,
]
