-- Dev records whose figures someone has seen. The pack's next version takes them over.
CREATE TABLE guidance (
    pack TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (pack, record)
) WITHOUT ROWID;
