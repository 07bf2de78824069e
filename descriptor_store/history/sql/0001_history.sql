-- Classes, runs of classes, dev records and version roots: zlib-compressed JSON under its SHA-256.
CREATE TABLE objects (
    hash BLOB PRIMARY KEY,
    body BLOB NOT NULL
);

-- A pack exists from its first version on. Rows are never changed or deleted.
CREATE TABLE versions (
    pack TEXT NOT NULL,
    number INTEGER NOT NULL,
    hash TEXT NOT NULL,
    message TEXT NOT NULL,
    author TEXT NOT NULL,
    time TEXT NOT NULL,
    PRIMARY KEY (pack, number)
) WITHOUT ROWID;

CREATE TABLE tags (
    pack TEXT NOT NULL,
    name TEXT NOT NULL,
    number INTEGER NOT NULL,
    PRIMARY KEY (pack, name),
    FOREIGN KEY (pack, number) REFERENCES versions
) WITHOUT ROWID;
CREATE INDEX tags_by_version ON tags (pack, number);

-- The earlier side is null when it was the baseline or a file.
CREATE TABLE audits (
    id INTEGER PRIMARY KEY,
    pack TEXT NOT NULL,
    number INTEGER NOT NULL,
    before_pack TEXT,
    before_number INTEGER,
    time TEXT NOT NULL,
    summary TEXT NOT NULL,
    FOREIGN KEY (pack, number) REFERENCES versions,
    FOREIGN KEY (before_pack, before_number) REFERENCES versions
);
CREATE INDEX audits_by_version ON audits (pack, number);

CREATE TABLE settings (
    pack TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (pack, name)
) WITHOUT ROWID;
