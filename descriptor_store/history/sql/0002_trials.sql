-- The images of each data set that was split or audited, under the data's hash, as a dev record lists them.
CREATE TABLE data_sets (
    hash TEXT PRIMARY KEY,
    images BLOB NOT NULL
);

-- Each pair of packs that was audited, stored or not. A side is a pack's hash, a space and its model's hash.
CREATE TABLE trials (
    id INTEGER PRIMARY KEY,
    before TEXT NOT NULL,
    after TEXT NOT NULL,
    data TEXT NOT NULL,
    UNIQUE (before, after, data)
);

INSERT OR IGNORE INTO trials (before, after, data)
SELECT
    json_extract(summary, '$.before.hash') || ' ' || json_extract(summary, '$.model.hash'),
    json_extract(summary, '$.after.hash') || ' ' || json_extract(summary, '$.model.hash'),
    json_extract(summary, '$.data.hash')
FROM audits WHERE json_valid(summary) ORDER BY id;
