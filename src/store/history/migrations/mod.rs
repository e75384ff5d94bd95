//! The history's schema, as numbered steps. Add a step, and never change one that was released.
//!
//! Only the daemon migrates. A reader may meet any earlier version, so a step only adds tables.

use rusqlite::Connection;
use rusqlite_migration::{M, Migrations};

const STEPS: &[&str] = &[include_str!("1.sql"), include_str!("2.sql"), include_str!("3.sql"), include_str!("4.sql")];
pub const VERSION: i64 = STEPS.len() as i64;

/// All steps are one transaction.
pub fn apply(connection: &mut Connection) -> anyhow::Result<()> {
    Migrations::from_iter(STEPS.iter().copied().map(M::up)).to_latest(connection).map_err(|error| match error {
        // The writer knows a damaged or full database by SQLite's own error.
        rusqlite_migration::Error::RusqliteError { err, .. } => err.into(),
        other => other.into(),
    })
}

/// Lets a reader see the latest version, without a write to the file: the tables that it lacks are made in memory.
pub fn apply_in_memory(connection: &Connection, version: i64) -> rusqlite::Result<()> {
    let mut missing = STEPS.iter().skip(version as usize);
    missing.try_for_each(|step| connection.execute_batch(&step.replace("CREATE TABLE", "CREATE TEMP TABLE")))
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::path::Path;

    use rustix::process::{Signal, getpid, kill_process};

    use super::*;

    /// Makes this test the process that is killed.
    const VICTIM: &str = "IOTOLL_TEST_MIGRATE";

    /// All of the released steps, and one more.
    fn migrate(path: &Path, is_killed: bool) {
        let next = M::up_with_hook("CREATE TABLE added AS SELECT * FROM probes", move |transaction| {
            transaction.cache_flush()?;
            is_killed.then(|| kill_process(getpid(), Signal::KILL));
            Ok(())
        });
        let mut connection = Connection::open(path).unwrap();
        Migrations::from_iter(STEPS.iter().copied().map(M::up).chain([next])).to_latest(&mut connection).unwrap();
    }

    /// The version, the tables named `added` or `steps`, and the probes.
    fn state(path: &Path) -> (i64, i64, String) {
        let query = "SELECT *, (SELECT count(*) FROM sqlite_schema WHERE name IN ('added', 'steps')), \
                     (SELECT group_concat(json) FROM probes) FROM pragma_user_version";
        Connection::open(path).unwrap().query_row(query, [], |row| row.try_into()).unwrap()
    }

    #[test]
    fn a_kill_in_the_middle_leaves_each_released_version_whole() {
        if let Some(path) = std::env::var_os(VICTIM) {
            return migrate(Path::new(&path), true);
        }
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
        for (release, version) in [("daemon-v1", 1), ("daemon-v2-probed", 2)] {
            let directory = tempfile::tempdir().unwrap();
            let path = directory.path().join("history.sqlite");
            std::fs::write(&path, std::fs::read(fixtures.join(release).join("history.sqlite")).unwrap()).unwrap();
            let (.., probes) = state(&path);
            let mut victim = std::process::Command::new(std::env::current_exe().unwrap());
            let output = victim.arg("a_kill_in_the_middle").env(VICTIM, &path).output().unwrap();
            assert_eq!((output.status.signal(), state(&path)), (Some(libc::SIGKILL), (version, 0, probes.clone())));
            migrate(&path, false);
            assert_eq!(state(&path), (VERSION + 1, 2, probes));
        }
    }
}
