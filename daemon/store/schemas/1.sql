-- `key` is the person's own key, sealed with the site's; `record` is sealed with that key.
CREATE TABLE people (id TEXT PRIMARY KEY, key BLOB NOT NULL, record BLOB NOT NULL) STRICT;

CREATE TABLE policies (version INTEGER PRIMARY KEY, body TEXT NOT NULL) STRICT;

-- Small JSON documents that hold nothing about any one person.
CREATE TABLE documents (name TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;

-- Also the outbox: whoever forwards events remembers the last seq that was taken.
CREATE TABLE log (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    time REAL NOT NULL,
    type TEXT NOT NULL,
    person TEXT,
    body TEXT NOT NULL
) STRICT;
