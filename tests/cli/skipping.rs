//! The one way in which a test leaves something out.

/// Unlike `eprintln!`, this shows even when the test passes. Under `IOTOLL_TEST_ALL` it fails the test.
#[track_caller]
pub fn skipped(what: &str) {
    assert!(std::env::var_os("IOTOLL_TEST_ALL").is_none(), "IOTOLL_TEST_ALL is set, but this would skip {what}");
    std::io::Write::write_all(&mut std::io::stderr(), format!("skipped {what}\n").as_bytes()).unwrap();
}
