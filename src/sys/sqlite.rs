//! A file system for SQLite that takes paths as they are given.
//!
//! SQLite's own resolves every link in a path, and later opens the result by name. A path through `/proc/self/fd` would
//! then no longer be bound to the open directory.

use std::ffi::{CStr, c_char, c_int};
use std::sync::Once;

use rusqlite::ffi;

const NAME: &CStr = c"unix-verbatim";

unsafe extern "C" fn copy_path(_: *mut ffi::sqlite3_vfs, path: *const c_char, room: c_int, out: *mut c_char) -> c_int {
    // SAFETY: SQLite passes a string that ends in a zero.
    let bytes = unsafe { CStr::from_ptr(path) }.to_bytes_with_nul();
    if bytes.len() > usize::try_from(room).unwrap_or(0) {
        return ffi::SQLITE_CANTOPEN;
    }
    // SAFETY: `out` is another buffer, of `room` bytes.
    unsafe { std::ptr::copy_nonoverlapping(bytes.as_ptr().cast(), out, bytes.len()) };
    ffi::SQLITE_OK
}

/// Its name. It follows no link at the end of a path, for a database or for its log.
pub fn verbatim_vfs() -> &'static CStr {
    static REGISTERED: Once = Once::new();
    // SAFETY: SQLite's file systems are static, and change only when one is registered. The copy is never freed.
    REGISTERED.call_once(|| unsafe {
        if let Some(&usual) = ffi::sqlite3_vfs_find(c"unix".as_ptr()).as_ref() {
            let own = ffi::sqlite3_vfs { zName: NAME.as_ptr(), xFullPathname: Some(copy_path), ..usual };
            ffi::sqlite3_vfs_register(Box::into_raw(Box::new(own)), 0);
        }
    });
    NAME
}
