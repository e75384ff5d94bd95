use std::path::Path;

use crate::support::*;

#[test]
fn the_man_pages_are_current() {
    let (place, kept) = (Place::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("man"));
    assert!(place.run("manual man").status.success());
    let advice = "man/ is out of date: run `cargo run -- manual man`";
    assert_eq!(names_in(&place.path("man")), names_in(&kept), "{advice}");
    for name in names_in(&kept) {
        let [fresh, kept] = [place.path("man"), kept.clone()].map(|pages| std::fs::read(pages.join(&name)).unwrap());
        assert!(fresh == kept, "{advice}");
    }
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(text(&Place::new().run(&format!("completions {shell}")).stdout).contains("rate-iops"), "{shell}");
    }
}
