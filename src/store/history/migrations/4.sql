-- What people call those cgroups in io_cpu whose paths do not say it.
CREATE TABLE containers (path TEXT PRIMARY KEY, name TEXT NOT NULL) WITHOUT ROWID;
