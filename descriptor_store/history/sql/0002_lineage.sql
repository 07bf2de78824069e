-- Each `pack` file that a pack took in at a version, kept as the base for merging files that descend from it.
CREATE TABLE imports (
    id INTEGER PRIMARY KEY,
    pack TEXT NOT NULL,
    number INTEGER NOT NULL,
    hash TEXT NOT NULL,  -- The root object of the file's content.
    lineage TEXT NOT NULL,  -- The file's marks, as JSON.
    is_copy INTEGER NOT NULL,  -- The version is just this file, and has no mark but the file's.
    FOREIGN KEY (pack, number) REFERENCES versions
);
CREATE INDEX imports_by_pack ON imports (pack);
