CREATE TABLE turns (
    seat     TEXT PRIMARY KEY,
    address  TEXT NOT NULL,
    began_at INTEGER NOT NULL,
    logged   INTEGER NOT NULL DEFAULT 0,
    asked    INTEGER NOT NULL DEFAULT 0
);
