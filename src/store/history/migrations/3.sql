-- Whole watches. A step of level 0 is as it was traced, and each higher level holds sums of the level below.
CREATE TABLE steps (
    id INTEGER PRIMARY KEY,
    level INTEGER NOT NULL,
    since_s INTEGER NOT NULL,
    until_s INTEGER NOT NULL,
    -- For how much of that time the tracer ran.
    length_ns INTEGER NOT NULL,
    -- The size of its slice.
    bytes INTEGER NOT NULL,
    -- Whether a step of the next level holds it too.
    is_summed INTEGER NOT NULL,
    -- The start of the spike that keeps it from being thinned.
    spike_s INTEGER
);
-- The step with the same id, as JSON compressed with zstd. It is apart, so that steps are quick to search and change.
CREATE TABLE slices (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE spikes (id INTEGER PRIMARY KEY, since_s INTEGER NOT NULL UNIQUE, until_s INTEGER NOT NULL, json TEXT NOT NULL);
