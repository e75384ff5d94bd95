//! Names the limit behind a failure to start a thread or open a file.

use crate::host::Host;
use crate::load::OutOfResources;

/// Any other error is returned as it is.
pub fn explain(error: anyhow::Error) -> anyhow::Error {
    let cause = error.downcast_ref::<OutOfResources>().map(|cause| &cause.error).or(error.downcast_ref());
    match cause.and_then(std::io::Error::raw_os_error).and_then(|code| Host::real().limit_behind(code)) {
        Some(limit) => anyhow::anyhow!("{error:#}; the limit is {limit}; raise that, or run fewer jobs"),
        None => error,
    }
}
