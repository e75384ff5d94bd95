use proptest::prelude::*;

use crate::host::mounts::unescape;
use crate::seeded::{config, jumble};

const WORDS: &[&str] = &["\\", "\\0", "\\040", "\\134", "\\377", "\\400", "\\+", "é", "/"];

proptest! {
    #![proptest_config(config(1000))]

    #[test]
    fn a_path_comes_back_from_the_kernels_escapes(path in "[ \t\n\\\\0-8+/aé€]{0,16}") {
        let escape = |c: char| if " \t\n\\".contains(c) { format!("\\{:03o}", u32::from(c)) } else { c.into() };
        prop_assert_eq!(unescape(&path.chars().map(escape).collect::<String>()).into_os_string(), &*path);
    }

    #[test]
    fn only_three_octal_digits_are_an_escape(text in jumble(WORDS, 8)) {
        let is_escape = |bytes: &&[u8]| matches!(bytes, [b'\\', b'0'..=b'3', b'0'..=b'7', b'0'..=b'7']);
        let escapes = text.as_bytes().windows(4).filter(is_escape).count();
        prop_assert_eq!(unescape(&text).as_os_str().len(), text.len() - 3 * escapes);
    }
}
