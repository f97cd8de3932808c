-- Each person's own key, sealed with the site's. Removal overwrites it with zeros and leaves the row, because SQLite
-- moves rows about when others are deleted, and a move can leave a copy behind. The row also tells a restore who left.
CREATE TABLE person_keys (id TEXT PRIMARY KEY, key BLOB NOT NULL) STRICT;

-- `record` and `data` are sealed with the person's key.
CREATE TABLE people (id TEXT PRIMARY KEY, record BLOB NOT NULL) STRICT;
CREATE TABLE samples (id INTEGER PRIMARY KEY AUTOINCREMENT, person TEXT NOT NULL, data BLOB NOT NULL) STRICT;
CREATE INDEX samples_person ON samples (person);

CREATE TABLE policies (version INTEGER PRIMARY KEY, body TEXT NOT NULL) STRICT;

-- Small JSON documents that hold nothing about any one person.
CREATE TABLE documents (name TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;

-- `body` is the event, and the columns before it are for searching. `mac` covers them all, and the previous row's.
CREATE TABLE log (
    seq INTEGER PRIMARY KEY,
    time REAL NOT NULL,
    type TEXT NOT NULL,
    door TEXT NOT NULL,
    person TEXT,
    outcome TEXT,
    reason TEXT,
    body TEXT NOT NULL,
    mac BLOB NOT NULL
) STRICT;
CREATE INDEX log_day ON log (CAST(time / 86400 AS INTEGER));
CREATE INDEX log_type ON log (type);
CREATE INDEX log_door ON log (door);
CREATE INDEX log_person ON log (person);
CREATE INDEX log_outcome ON log (outcome);
CREATE INDEX log_door_outcome ON log (door, outcome);
CREATE INDEX log_reason ON log (reason);

-- One row, once the log has been pruned: the signed link of the last row that went.
CREATE TABLE log_start (link BLOB NOT NULL) STRICT;

-- The log is also the outbox. Whoever forwards it keeps here the last seq that was taken, and pruning stops there.
CREATE TABLE cursors (name TEXT PRIMARY KEY, seq INTEGER NOT NULL) STRICT;
