"""The scripts that created formats 1 and 2. They have been released, so they never change."""

RELEASED = [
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
    # What was an incident becomes an inquiry: one alert, or a storm of alike ones, with its answers.
    # An incident now gathers the inquiries that have one cause. Of the columns that are added,
    #   inquiries.settled     says that the answer names a cause and lacked no data,
    #   inquiries.words       is the answer as the list shows it, for the filter,
    #   alerts.claimed_start  is by the sender's clock, whereas starts_at is never in the future,
    #   alerts.condition      is the identity without the labels of the exporter.
    """
    DROP TABLE ties;
    DROP INDEX incidents_by_status;
    DROP INDEX incidents_by_due;
    DROP INDEX incidents_by_cause;
    DROP INDEX alerts_by_identity;
    DROP INDEX alerts_by_incident;
    ALTER TABLE incidents RENAME TO inquiries;
    ALTER TABLE alerts RENAME COLUMN incident TO inquiry;
    ALTER TABLE reports RENAME COLUMN incident TO inquiry;
    CREATE INDEX alerts_by_inquiry ON alerts (inquiry, severity, starts_at); -- the updates below need it

    CREATE TABLE incidents (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        status TEXT NOT NULL DEFAULT 'open', -- or merged
        follows INTEGER REFERENCES inquiries ON DELETE CASCADE, -- once merged, its id leads where this one is
        lead INTEGER,              -- the inquiry whose answer it shows
        revision INTEGER NOT NULL DEFAULT 0,
        cause TEXT,
        opened_at REAL NOT NULL,
        closed_at REAL,
        longest_pause REAL NOT NULL DEFAULT 0, -- between closing and opening again
        news_at REAL,              -- when to see whether a message is owed
        confirmed_cause TEXT,
        case_due INTEGER NOT NULL DEFAULT 0
    );
    INSERT INTO sqlite_sequence SELECT 'incidents', seq FROM sqlite_sequence WHERE name = 'inquiries';
    INSERT INTO incidents
        SELECT id, status, NULL, id, revision, cause, opened_at, closed_at, 0,
            CASE status WHEN 'open' THEN opened_at END, confirmed_cause, case_due
        FROM inquiries;
    CREATE INDEX incidents_by_status ON incidents (status, id);
    CREATE INDEX incidents_by_cause ON incidents (coalesce(confirmed_cause, cause), id);
    CREATE INDEX incidents_by_news ON incidents (news_at) WHERE news_at IS NOT NULL;
    CREATE INDEX incidents_by_follows ON incidents (follows) WHERE follows IS NOT NULL;

    CREATE TABLE revisions (
        incident INTEGER NOT NULL REFERENCES incidents ON DELETE CASCADE,
        number INTEGER NOT NULL,
        inquiry INTEGER NOT NULL,
        revision INTEGER NOT NULL, -- of the inquiry's reports
        PRIMARY KEY (incident, number)
    ) WITHOUT ROWID;
    INSERT INTO revisions SELECT inquiry, revision, inquiry, revision FROM reports;

    ALTER TABLE inquiries DROP COLUMN confirmed_cause;
    ALTER TABLE inquiries DROP COLUMN case_due;
    ALTER TABLE inquiries ADD incident INTEGER REFERENCES incidents ON DELETE CASCADE;
    ALTER TABLE inquiries ADD ended_at REAL;
    ALTER TABLE inquiries ADD cluster TEXT NOT NULL DEFAULT '';
    ALTER TABLE inquiries ADD namespace TEXT NOT NULL DEFAULT '';
    ALTER TABLE inquiries ADD alertname TEXT NOT NULL DEFAULT '';
    ALTER TABLE inquiries ADD subject TEXT NOT NULL DEFAULT '';
    ALTER TABLE inquiries ADD verdict TEXT;
    ALTER TABLE inquiries ADD finding TEXT;
    ALTER TABLE inquiries ADD words TEXT;
    ALTER TABLE inquiries ADD settled INTEGER NOT NULL DEFAULT 0;
    UPDATE inquiries SET
        incident = id,
        ended_at = CASE status WHEN 'expired' THEN heard_at
            WHEN 'resolved' THEN (SELECT max(ends_at) FROM alerts WHERE inquiry = inquiries.id) END,
        verdict = (SELECT verdict FROM reports WHERE inquiry = id AND revision = inquiries.revision),
        finding = iif(revision, json_object('cause', cause, 'onset', coalesce(onset, 0)), NULL),
        settled = cause IS NOT NULL;
    UPDATE inquiries SET
        cluster = coalesce(json_extract(labels, '$.cluster'), ''),
        namespace = coalesce(json_extract(labels, '$.namespace'), ''),
        alertname = coalesce(json_extract(labels, '$.alertname'), '')
        FROM (SELECT inquiry, labels, min(id) FROM alerts GROUP BY inquiry) WHERE inquiry = id;
    CREATE INDEX inquiries_by_due ON inquiries (revision > 0, severity, due_at) WHERE due_at IS NOT NULL;
    CREATE INDEX inquiries_by_incident ON inquiries (incident);
    CREATE INDEX inquiries_by_rule ON inquiries (cluster, alertname, namespace, opened_at);
    CREATE INDEX inquiries_by_subject ON inquiries (cluster, alertname, namespace, subject);

    ALTER TABLE alerts ADD claimed_start REAL;
    ALTER TABLE alerts ADD subject TEXT NOT NULL DEFAULT '';
    ALTER TABLE alerts ADD condition TEXT;
    UPDATE alerts SET claimed_start = starts_at,
        words = words || ' ' || lower(coalesce(json_extract(annotations, '$.summary'), ''));
    CREATE UNIQUE INDEX alerts_by_identity ON alerts (identity, claimed_start);
    CREATE INDEX alerts_by_condition ON alerts (condition) WHERE condition IS NOT NULL;

    CREATE TABLE inputs (          -- what an inquiry's newest answer was given
        inquiry INTEGER PRIMARY KEY REFERENCES inquiries ON DELETE CASCADE,
        at REAL NOT NULL,
        inputs BLOB NOT NULL
    );

    CREATE TABLE changes (
        time REAL NOT NULL,
        entity TEXT NOT NULL,
        kind TEXT NOT NULL,
        detail TEXT NOT NULL,
        UNIQUE (time, entity, kind, detail)
    );

    CREATE TABLE edits (           -- of the dependency map
        caller TEXT NOT NULL,
        callee TEXT NOT NULL,
        present INTEGER NOT NULL,
        PRIMARY KEY (caller, callee)
    );

    CREATE TABLE analyses (        -- asked for without an alert
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        report BLOB NOT NULL,
        question TEXT              -- the target, as it was written
    );

    CREATE TABLE details (         -- what is added to the answer of an inquiry, or of an analysis
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        inquiry INTEGER UNIQUE REFERENCES inquiries ON DELETE CASCADE,
        analysis INTEGER UNIQUE REFERENCES analyses ON DELETE CASCADE,
        answered_at REAL NOT NULL,
        due_at REAL,               -- of the next reading; this column is the work queue
        usual TEXT NOT NULL DEFAULT '[]', -- the series that the look-back has ruled out as evidence
        findings BLOB
    );
    CREATE INDEX details_by_due ON details (due_at) WHERE due_at IS NOT NULL;
    """,
]
