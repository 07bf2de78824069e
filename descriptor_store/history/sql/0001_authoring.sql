-- Good replies only. Asking afresh adds a row, as descriptors name the reply that they came from.
CREATE TABLE replies (
    id INTEGER PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    request TEXT NOT NULL,  -- A hash of provider, model, address, prompt and schema.
    provider TEXT NOT NULL,
    server TEXT NOT NULL,  -- A hash of provider, model and address.
    prompt TEXT NOT NULL,
    prompt_hash TEXT NOT NULL,
    text TEXT NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    received REAL NOT NULL
);
CREATE INDEX replies_by_request ON replies (request);

CREATE TABLE proposal_dev_records (
    hash TEXT PRIMARY KEY,
    document TEXT NOT NULL
);

-- A row for each descriptor that a reply offered. Decided rows stay, so that nothing is offered twice.
CREATE TABLE offers (
    pack TEXT NOT NULL,
    proposal INTEGER NOT NULL,
    position INTEGER NOT NULL,
    reply TEXT NOT NULL REFERENCES replies (hash),
    version INTEGER NOT NULL,  -- The version in which the class and the variant had these names.
    class_name TEXT NOT NULL,
    variant TEXT,
    whole_variant INTEGER NOT NULL,
    text TEXT NOT NULL,
    status TEXT NOT NULL CHECK (status IN ('pending', 'accepted', 'rejected')),
    effect TEXT,
    dev_record TEXT REFERENCES proposal_dev_records (hash),
    PRIMARY KEY (pack, proposal, position, reply)
);
