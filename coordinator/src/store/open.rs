//! Opens a database, also in a folder that cannot be written.

use super::Result;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use std::path::Path;
use std::time::Duration;

pub(super) fn is_read_only(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen))
}

pub(super) fn open_database(path: &Path) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(60))?;
    match connection.pragma_query_value(None, "user_version", |_| Ok(())) {
        Err(error) if is_read_only(&error) => without_side_files(path),
        read => Ok(read.map(|()| connection)?),
    }
}

/// To read a database that has a log, SQLite makes files beside it. While it has a writer, they are already there.
fn without_side_files(path: &Path) -> Result<Connection> {
    let escaped = path.to_string_lossy().replace('%', "%25").replace('?', "%3f").replace('#', "%23");
    let has_log = Path::new(&format!("{}-wal", path.display())).metadata().is_ok_and(|log| log.len() > 0);
    // An immutable database is read without its log, which holds the last results of a run that crashed.
    let uri = format!("file:{escaped}?{}", if has_log { "vfs=unix-none" } else { "immutable=1" });
    let connection = Connection::open_with_flags(uri, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI)?;
    // The log's index is then kept in memory.
    connection.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
    Ok(connection)
}
