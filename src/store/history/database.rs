//! The open database, which only its owner and its group may read.

use std::ffi::{OsStr, OsString};
use std::fs::Permissions;
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};
use rustix::fs::{Access, OFlags};
use rustix::io::Errno;

use super::migrations::VERSION;
use super::{APPLICATION_ID, FILE, directory};
use crate::paths::{self, Directory};
use crate::sys::sqlite::verbatim_vfs;

pub struct Database {
    pub connection: Connection,
    /// As it was found. That of an empty database is 0.
    pub version: i64,
    /// SQLite reaches its files through this, so it is closed after the connection.
    directory: Directory,
}

impl Database {
    pub fn to_read(state: &Path) -> Result<Self> {
        let (directory, name) = Directory::of_file(&state.join(FILE))?;
        let access = rustix::fs::access(paths::pinned(&directory).join(&name), Access::READ_OK);
        ensure!(access != Err(Errno::ACCESS), "it is private to its owner and group; join that group, or use sudo");
        Self::connect(directory, &name, OpenFlags::SQLITE_OPEN_READ_ONLY)
    }

    pub fn to_write(state: &Path) -> Result<Self> {
        let (directory, name) = Directory::of_file(&state.join(FILE))?;
        // SQLite gives the log's files the mode of this one.
        match directory.new_file(&name, 0o640) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error.into()),
            _ => {}
        }
        let database =
            Self::connect(directory, &name, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        for name in [name].into_iter().chain(directory::names_aside().map(OsString::from)) {
            for file in directory::files(name.as_ref()) {
                database.make_private(&file).with_context(|| format!("cannot make {} private", file.display()))?;
            }
        }
        Ok(database)
    }

    fn make_private(&self, name: &Path) -> std::io::Result<()> {
        // Closing any other kind of descriptor would drop the locks that SQLite holds on the file.
        let entry = match self.directory.file(name, OFlags::PATH, 0) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            entry => entry?,
        };
        let found = entry.metadata()?;
        if found.is_file() && found.mode() & 0o007 != 0 {
            std::fs::set_permissions(paths::pinned(&entry), Permissions::from_mode(found.mode() & 0o770))?;
        }
        Ok(())
    }

    /// A database that this iotoll does not know is left as it is.
    fn connect(directory: Directory, name: &OsStr, flags: OpenFlags) -> Result<Self> {
        let connection =
            Connection::open_with_flags_and_vfs(paths::pinned(&directory).join(name), flags, verbatim_vfs())?;
        // The log's files then stay, without which a user who may not write here could not read.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        connection.busy_timeout(Duration::from_secs(2))?;
        // A small cache keeps the daemon small, and sorting in memory works beside a full disk.
        connection.execute_batch("PRAGMA cache_size = -512; PRAGMA temp_store = MEMORY")?;
        let marks = "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
        let version = match connection.query_row(marks, [], |row| <(i64, i64, i64)>::try_from(row))? {
            (0, 0, 0) => 0,
            (APPLICATION_ID, version @ 1..=VERSION, _) => version,
            (APPLICATION_ID, version, _) => {
                bail!("it has version {version}, and this iotoll reads up to {VERSION}; upgrade iotoll")
            }
            _ => bail!("it is another program's database; move it away, or choose another --state-dir"),
        };
        Ok(Self { connection, version, directory })
    }
}
