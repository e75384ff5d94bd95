//! The names of the kernel's functions, from /proc/kallsyms.

use std::io::BufRead;

/// No function is longer. An address that far beyond a symbol is in code that was loaded later.
const LONGEST_FUNCTION_BYTES: u64 = 64 << 10;

/// All names share one string, which takes a third of the memory of a map.
#[derive(Default)]
pub struct Symbols {
    /// Each address, with where its name starts and ends.
    places: Vec<(u64, u32, u32)>,
    names: String,
}

impl Symbols {
    /// `None` if the addresses are hidden.
    pub fn parse(text: impl BufRead) -> Option<Self> {
        let mut symbols = Self::default();
        for line in text.lines().map_while(Result::ok) {
            let mut words = line.split_ascii_whitespace();
            let address = words.next().and_then(|word| u64::from_str_radix(word, 16).ok()).filter(|&at| at != 0);
            let (Some(address), Some("t" | "T" | "w" | "W"), Some(name)) = (address, words.next(), words.next()) else {
                continue;
            };
            // The compiler's suffixes, such as `.isra.0` and `.cold`, name parts of one function. `__pfx_` is padding.
            if let Some(name) = name.split('.').next().filter(|name| !name.is_empty() && !name.starts_with("__pfx_")) {
                let start = symbols.names.len() as u32;
                // arm64 has a second name for its position-independent functions.
                symbols.names.push_str(name.strip_prefix("__pi_").unwrap_or(name));
                symbols.places.push((address, start, symbols.names.len() as u32));
            }
        }
        symbols.places.sort_unstable();
        symbols.places.shrink_to_fit();
        symbols.names.shrink_to_fit();
        (!symbols.places.is_empty()).then_some(symbols)
    }

    pub fn name(&self, address: u64) -> Option<&str> {
        let (at, start, end) = self.places[self.places.partition_point(|&(at, ..)| at <= address).checked_sub(1)?];
        (address - at < LONGEST_FUNCTION_BYTES).then(|| &self.names[start as usize..end as usize])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_has_the_name_of_the_function_that_holds_it() {
        let text = "ffffffffc0001000 t nvme_irq\t[nvme]\nffffffff81000100 T vfs_read\nffffffff810001f0 T __pfx_x\n\
                    ffffffff81000200 t bio_split.isra.0\nffffffff81000300 D jiffies\n";
        let symbols = Symbols::parse(text.as_bytes()).unwrap();
        let found =
            [0xff, 0x100, 0x1ff, 0x340, 0x3f00_1010, 0x3f10_0000].map(|at| symbols.name(0xffff_ffff_8100_0000 + at));
        assert_eq!(found, [None, Some("vfs_read"), Some("vfs_read"), Some("bio_split"), Some("nvme_irq"), None]);
        let on_arm64 = Symbols::parse("10 T clear_page\n10 T __pi_clear_page\n".as_bytes()).unwrap();
        assert_eq!(on_arm64.name(0x14), Some("clear_page"));
        assert!(Symbols::parse("0000000000000000 T vfs_read\n".as_bytes()).is_none());
    }
}
