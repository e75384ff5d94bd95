-- "ioTl".
PRAGMA application_id = 0x696f546c;

-- Times are seconds since 1970. A row of samples or disks holds sums, from time_s until the next row's.
CREATE TABLE samples (
    time_s INTEGER PRIMARY KEY,
    sampled_s REAL NOT NULL,
    -- For how long the CPU split was known. Each mode is its percentage times that time.
    split_s REAL NOT NULL,
    sys REAL, intr REAL, user REAL, nice REAL, steal REAL, idle REAL, iowait REAL
);
CREATE TABLE disks (
    time_s INTEGER NOT NULL,
    disk TEXT NOT NULL,
    reads REAL, writes REAL, read_bytes REAL, written_bytes REAL, busy_s REAL, uncovered_bytes REAL, interrupts REAL,
    estimated_cpu_s REAL, estimated_cpu_s_low REAL, estimated_cpu_s_high REAL,
    PRIMARY KEY (time_s, disk)
) WITHOUT ROWID;
CREATE TABLE probes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    time_s INTEGER NOT NULL,
    target TEXT NOT NULL,
    json TEXT NOT NULL
);
CREATE INDEX probes_by_time ON probes (time_s);
-- The raw record of the probe with the same id.
CREATE TABLE records (id INTEGER PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE shifts (id INTEGER PRIMARY KEY, time_s INTEGER NOT NULL, target TEXT NOT NULL, json TEXT NOT NULL);
