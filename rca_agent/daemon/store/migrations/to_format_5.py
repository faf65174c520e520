"""The migration from format 2 to the tables of `schema.py`. It calls the functions of `conversions.py`."""

from rca_agent.daemon.store.codec import pack
from rca_agent.daemon.store.schema import INDEXES, TABLES

# Earlier releases created these tables only when they first needed them.
_OPTIONAL_TABLES = """
CREATE TABLE IF NOT EXISTS notification_outbox (id, channel, incident, cause, body, state, queued_at, due_at,
    holds_channel, attempts, tried_at, error);
CREATE TABLE IF NOT EXISTS notification_memory (channel, incident, value, saved_at);
CREATE TABLE IF NOT EXISTS notification_stances (message INTEGER PRIMARY KEY, stance);
CREATE TABLE IF NOT EXISTS notification_updates (message INTEGER PRIMARY KEY, digest);
"""

_RENAMES = "".join(
    f"ALTER TABLE {name} RENAME TO old_{name};"
    for name in (
        *("incidents", "alerts", "reports", "inputs", "revisions", "details"),
        *("notification_outbox", "notification_memory"),
    )
)

# In format 2, each alert or storm of alerts was an "inquiry" with its own answers, and an incident showed the
# answer of its "lead" inquiry.
_COPY = f"""
CREATE TEMP TABLE newest (inquiry INTEGER PRIMARY KEY, answer INTEGER);
INSERT INTO newest SELECT inquiry, old_reports.rowid FROM inquiries JOIN old_reports
    ON inquiry = id AND old_reports.revision = inquiries.revision;

INSERT INTO sqlite_sequence SELECT 'incidents', seq FROM sqlite_sequence WHERE name = 'old_incidents';
INSERT INTO incidents
    SELECT old.id, old.status, (SELECT min(id) FROM old_alerts WHERE inquiry = follows),
        coalesce(cluster, ''), iif(old.status = 'merged', NULL, answer), old.revision, error,
        coalesce(usual, '[]'), old.opened_at, old.closed_at, longest_pause, confirmed_cause, NULL, NULL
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
UPDATE answers SET confidence = json_extract(finding, '$.confidence'),
        words = coalesce(inquiries.words,
            report_words((SELECT report FROM old_reports WHERE rowid = answers.id))),
        onset = iif(answers.cause ISNULL, NULL, coalesce(inquiries.onset, at)),
        ended = json_extract(finding, '$.recovered')
    FROM newest JOIN inquiries ON inquiries.id = inquiry WHERE answers.id = answer;
INSERT INTO revisions SELECT incident, number, old_reports.rowid
    FROM old_revisions JOIN old_reports USING (inquiry, revision);
INSERT INTO details (id, answer, analysis, answered_at, words, periods, findings)
    SELECT id, answer, analysis, answered_at, detail_words(findings), x'{pack([]).hex()}', findings
    FROM old_details LEFT JOIN newest USING (inquiry);
UPDATE analyses SET ruled_out = old_details.usual FROM old_details WHERE analysis = analyses.id;

INSERT INTO work (kind, subject, rank) SELECT 'answer', incident, min(severity + iif(revision, 10, 0))
    FROM inquiries WHERE due_at NOTNULL GROUP BY incident;
INSERT INTO work (kind, subject) SELECT 'notify', id FROM old_incidents WHERE news_at NOTNULL;
INSERT INTO work (kind, subject) SELECT 'case', id FROM old_incidents WHERE case_due;
INSERT INTO work (kind, subject) SELECT 'details', id FROM old_details WHERE due_at NOTNULL;

INSERT INTO corrections (caller, callee, action)
    SELECT caller, callee, iif(present, 'confirm', 'remove') FROM edits ORDER BY rowid;

-- Format 1 stored only the cause that an event named.
INSERT INTO notification_outbox
    SELECT id, channel, incident, iif(body ISNULL, NULL, upgraded_message(body)),
        CASE WHEN stance NOTNULL THEN upgraded_state(stance) WHEN digest ISNULL
            THEN CAST(json_object('cause', cause, 'likely', json('false'), 'status', 'open') AS BLOB) END,
        digest, state, queued_at, due_at, holds_channel, attempts, tried_at, error
    FROM old_notification_outbox LEFT JOIN notification_stances AS said ON said.message = id
        LEFT JOIN notification_updates AS updates ON updates.message = id;
INSERT INTO notification_memory
    SELECT channel, incident, upgraded_state(value), saved_at FROM old_notification_memory;

DROP TABLE notification_stances; DROP TABLE notification_updates; DROP TABLE edits; DROP TABLE newest;
DROP TABLE old_details; DROP TABLE old_revisions; DROP TABLE old_alerts; DROP TABLE inquiries;
DROP TABLE old_incidents; DROP TABLE old_notification_outbox; DROP TABLE old_notification_memory;
"""

SCRIPT = _OPTIONAL_TABLES + _RENAMES + TABLES + _COPY + INDEXES

# The large tables are moved after the script, a few rows at a time. In one transaction, the disk would need
# room for three copies. Each statement reads the current batch of its table's rows from `moving`.
MOVES = {
    "old_inputs": """INSERT INTO inputs SELECT answer, upgraded_inputs(inputs) FROM (
            SELECT inputs, (SELECT max(rowid) FROM old_reports
                WHERE inquiry = moving.inquiry AND at = moving.at) AS answer FROM moving)
        WHERE answer NOTNULL""",
    "old_reports": "INSERT INTO reports SELECT id, report, charts FROM moving",
}
