//! Sizes, durations and CPU lists, as users type them and as they are shown.

use super::Cpu;

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;
pub const MILLISECOND_NS: u64 = 1_000_000;
pub const SECOND_NS: u64 = 1_000_000_000;

/// Far above any kernel's limit. It keeps a mistyped range from filling memory.
pub(super) const MAX_CPU: Cpu = 65_535;

fn split_number(text: &str) -> (&str, String) {
    let text = text.trim();
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    (&text[..end], text[end..].trim().to_ascii_lowercase())
}

/// Reads a size. Every spelling is binary: `4k`, `4KiB`, `4kb` and `4096` are the same.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let wrong = || "expected a size such as 4096, 4k, 1MiB or 2G".to_owned();
    let (number, unit) = split_number(text);
    let shift = match unit.as_str() {
        "" | "b" => 0,
        "k" | "kb" | "ki" | "kib" => 10,
        "m" | "mb" | "mi" | "mib" => 20,
        "g" | "gb" | "gi" | "gib" => 30,
        "t" | "tb" | "ti" | "tib" => 40,
        _ => return Err(wrong()),
    };
    let bytes = number.parse::<f64>().map_err(|_| wrong())? * (1u64 << shift) as f64;
    if bytes >= (1u64 << 53) as f64 {
        Err("this size is too large; use less than 8 PiB".to_owned())
    } else if bytes < 1.0 {
        Err("a size must be at least 1 byte; try 4k".to_owned())
    } else if shift == 0 && bytes.fract() != 0.0 {
        Err("a size in bytes must be whole".to_owned())
    } else {
        Ok(bytes as u64)
    }
}

/// Reads a duration into nanoseconds. A bare number is in seconds.
pub fn parse_duration_ns(text: &str) -> Result<u64, String> {
    let wrong = || "expected a duration such as 10, 10s, 500ms or 2m".to_owned();
    let duration = match split_number(text) {
        (number, unit) if unit.is_empty() => humantime::parse_duration(&format!("{number}s")),
        // humantime reads a capital M as months.
        _ => humantime::parse_duration(&text.trim().to_ascii_lowercase()),
    }
    .map_err(|_| wrong())?;
    if duration.as_secs() > 366 * 86_400 {
        return Err("this duration is too long; use at most a year".to_owned());
    }
    Ok(duration.as_nanos() as u64)
}

/// Reads a positive percentage, with or without its sign, into a fraction.
pub fn parse_percent(text: &str) -> Result<f64, String> {
    let (number, unit) = split_number(text);
    match number.parse::<f64>() {
        Ok(percent) if percent > 1e6 => Err("this percentage is too large; use at most a million".to_owned()),
        Ok(percent) if percent / 100.0 > 0.0 && matches!(&*unit, "" | "%") => Ok(percent / 100.0),
        _ => Err("expected a percentage above 0, such as 2 or 0.5%".to_owned()),
    }
}

/// Reads a list such as `0-3,8` into sorted, distinct CPUs.
pub fn parse_cpus(text: &str) -> Result<Vec<Cpu>, String> {
    let one = |word: &str| word.trim().parse::<Cpu>().ok().filter(|&cpu| cpu <= MAX_CPU);
    let mut cpus = std::collections::BTreeSet::new();
    for part in text.split(',') {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        match (one(first), one(last)) {
            (Some(first), Some(last)) if first <= last => cpus.extend(first..=last),
            _ => return Err("expected CPU numbers such as 0, 0-3 or 0,2,4-7".to_owned()),
        }
    }
    Ok(cpus.into_iter().collect())
}

/// The inverse of [`parse_cpus`], for sorted CPUs.
pub fn show_cpus(cpus: &[Cpu]) -> String {
    let runs = cpus.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}

/// Three significant digits, but never fewer than the whole part.
pub fn show_number(value: f64) -> String {
    let decimals = match value.abs() {
        size if size >= 99.95 || size == 0.0 => 0,
        size if size >= 9.995 => 1,
        _ => 2,
    };
    // No sign on a zero.
    format!("{:.decimals$}", if value.abs() < 0.005 { 0.0 } else { value })
}

/// A measured quantity of bytes, in the largest binary unit that it fills.
pub fn show_bytes(bytes: f64) -> String {
    let units = [("TiB", 1 << 40), ("GiB", GIB), ("MiB", MIB), ("KiB", KIB)];
    match units.into_iter().find(|&(_, size)| bytes.abs() >= size as f64) {
        Some((unit, size)) => format!("{} {unit}", show_number(bytes / size as f64)),
        None => format!("{bytes:.0} B"),
    }
}

/// An exact size, without decimals where a unit divides it.
pub fn show_size(bytes: u64) -> String {
    let units = [("GiB", GIB), ("MiB", MIB), ("KiB", KIB), ("B", 1)];
    match units.into_iter().find(|&(_, size)| bytes >= size && bytes.is_multiple_of(size)) {
        Some((unit, size)) if bytes / size < 10_000 => format!("{} {unit}", bytes / size),
        _ => show_bytes(bytes as f64),
    }
}

pub fn show_micros(micros: f64) -> String {
    match micros.abs() {
        size if size >= 1e7 => format!("{} s", show_number(micros / 1e6)),
        size if size >= 1e4 => format!("{} ms", show_number(micros / 1e3)),
        _ => format!("{} µs", show_number(micros)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_binary_in_every_spelling() {
        for text in ["4k", "4K", "4KiB", "4kb", "4096", " 4 KB ", "4096B"] {
            assert_eq!(parse_size(text), Ok(4096), "{text}");
        }
        assert_eq!(parse_size("1.5M"), Ok(1_572_864));
        for text in ["", "0", "0k", "-1", "k", "4x", "1.5", "1e3", "nan", "99999999T", "4,096"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn durations() {
        for (text, ms) in [("10", 10_000), ("10s", 10_000), ("500ms", 500), ("2M", 120_000), ("1.5", 1500)] {
            assert_eq!(parse_duration_ns(text), Ok(ms * MILLISECOND_NS), "{text}");
        }
        for text in ["", "soon", "-1", "inf", "5 parsecs", "99999999999"] {
            assert!(parse_duration_ns(text).is_err(), "{text}");
        }
    }

    #[test]
    fn percentages() {
        assert_eq!(parse_percent("2"), Ok(0.02));
        assert_eq!(parse_percent("50%"), Ok(0.5));
        for text in ["0", "-1", "nan", "2x", "", "1000001"] {
            assert!(parse_percent(text).is_err(), "{text}");
        }
    }

    #[test]
    fn cpu_lists() {
        assert_eq!(parse_cpus("8,0-2,1\n"), Ok(vec![0, 1, 2, 8]));
        assert_eq!(show_cpus(&[0, 1, 2, 8, 10, 11]), "0-2,8,10-11");
        for text in ["", "3-1", "a", "0,", "0-99999999999"] {
            assert!(parse_cpus(text).is_err(), "{text}");
        }
    }

    #[test]
    fn quantities_show_in_binary_units() {
        assert_eq!(show_size(MIB), "1 MiB");
        assert_eq!(show_size(1536), "1536 B");
        assert_eq!(show_size(123_456_789), "118 MiB");
        assert_eq!(show_bytes(1536.0), "1.50 KiB");
        assert_eq!([-0.004, -0.0, -0.006].map(show_number), ["0.00", "0", "-0.01"]);
        assert_eq!(show_micros(12_345.0), "12.3 ms");
    }
}
