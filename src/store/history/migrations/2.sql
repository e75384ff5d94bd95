-- What the tracer measured. The disks of one time add up to the whole, and so do its cgroups.
CREATE TABLE io_cpu (
    time_s INTEGER NOT NULL,
    is_cgroup INTEGER NOT NULL,
    name TEXT NOT NULL,
    own_s REAL, interrupts_s REAL, workers_s REAL,
    PRIMARY KEY (time_s, is_cgroup, name)
) WITHOUT ROWID;

-- Shifts that were seen in a disk's own traffic, and so belong to no probe.
CREATE TABLE traffic_shifts (id INTEGER PRIMARY KEY, time_s INTEGER NOT NULL, json TEXT NOT NULL);
