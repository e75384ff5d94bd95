//! Values as fio reads them.

use std::iter::Peekable;
use std::str::Chars;

use crate::model::units::GIB;

const MAX_VALUE_BYTES: usize = 8192;
/// Every reader of JSON keeps a smaller number exact.
const MAX_NUMBER: u64 = 1 << 53;

/// What a job file can refer to.
pub struct Surroundings<'a> {
    pub memory_bytes: u64,
    pub cpus: usize,
    pub page_bytes: usize,
    pub variable: &'a dyn Fn(&str) -> Option<String>,
}

impl Surroundings<'_> {
    /// Fills in variables and keywords. With a keyword, arithmetic needs no parentheses, so it gets them here.
    pub fn expand(&self, value: &str) -> Result<String, String> {
        let (mut text, mut rest) = (String::new(), value);
        while let Some((before, after)) = rest.split_once("${").filter(|_| text.len() <= MAX_VALUE_BYTES) {
            let (name, after) = after.split_once('}').ok_or("a ${ has no }")?;
            text += before;
            text += &(self.variable)(name).ok_or("its environment variable is not set")?;
            rest = after;
        }
        text += rest;
        if text.len() > MAX_VALUE_BYTES {
            return Err(format!("a value can have at most {MAX_VALUE_BYTES} bytes"));
        }
        let keywords = [
            ("$mb_memory", self.memory_bytes >> 20),
            ("$ncpus", self.cpus as u64),
            ("$pagesize", self.page_bytes as u64),
        ];
        let filled = keywords.iter().fold(text.clone(), |text, (word, number)| text.replace(word, &number.to_string()));
        let is_arithmetic = filled != text && filled.chars().all(|c| c.is_ascii_digit() || "+-*/%^() ".contains(c));
        Ok(if is_arithmetic && filled.contains(['+', '*', '/', '-', '^']) { format!("({filled})") } else { filled })
    }
}

/// Whole-number arithmetic, whose division rounds down at each step. `None` for anything else, or an overflow.
struct Arithmetic<'a>(Peekable<Chars<'a>>);

impl Arithmetic<'_> {
    const LEVELS: [&'static str; 3] = ["+-", "*/%", "^"];

    fn take(&mut self, among: &str) -> Option<char> {
        while self.0.next_if_eq(&' ').is_some() {}
        self.0.next_if(|&c| among.contains(c))
    }

    fn operand(&mut self, depth: usize) -> Option<i64> {
        if self.take("(").is_some() {
            return self.level(0, depth.checked_sub(1)?).filter(|_| self.take(")").is_some());
        }
        String::from_iter(std::iter::from_fn(|| self.0.next_if(char::is_ascii_digit))).parse().ok()
    }

    fn level(&mut self, level: usize, depth: usize) -> Option<i64> {
        let Some(operators) = Self::LEVELS.get(level) else { return self.operand(depth) };
        let mut left = self.level(level + 1, depth)?;
        while let Some(operator) = self.take(operators) {
            let right = self.level(level + 1, depth)?;
            left = match operator {
                '+' => left.checked_add(right),
                '-' => left.checked_sub(right),
                '*' => left.checked_mul(right),
                '/' => left.checked_div(right),
                '%' => left.checked_rem(right),
                _ => left.checked_pow(right.try_into().ok()?),
            }?;
        }
        Some(left)
    }
}

/// A number, and what follows it in lower case.
fn split(text: &str) -> Result<(u64, String), String> {
    let text = text.trim().to_ascii_lowercase();
    if text.starts_with('(') {
        let mut arithmetic = Arithmetic(text.chars().peekable());
        let value = arithmetic.level(0, 32).filter(|_| arithmetic.0.next().is_none()).and_then(|n| n.try_into().ok());
        return value.map(|n| (n, String::new())).ok_or("expected arithmetic on plain whole numbers".to_owned());
    }
    let (digits, radix) = text.strip_prefix("0x").map_or((&*text, 10), |digits| (digits, 16));
    let (number, unit) = digits.split_at(digits.find(|c: char| !c.is_digit(radix)).unwrap_or(digits.len()));
    match u64::from_str_radix(number, radix) {
        _ if unit.starts_with('.') => Err("fio's numbers are whole; write 1536m for 1.5g".to_owned()),
        _ if unit.contains(['*', '+', '/']) => {
            Err("arithmetic takes plain numbers in parentheses: (2*4096)".to_owned())
        }
        Ok(number) => Ok((number, unit.trim().to_owned())),
        Err(_) if number.is_empty() => Err("expected a number".to_owned()),
        Err(_) => Err("this number is too large".to_owned()),
    }
}

fn scaled(number: u64, factor: u64) -> Result<u64, String> {
    number.checked_mul(factor).filter(|&product| product < MAX_NUMBER).ok_or("this number is too large".to_owned())
}

/// `k` and `kb` are 1024, and `kib` is 1000. `kb_base=1000` swaps them.
#[derive(Clone, Copy, Default)]
pub struct Numbers {
    pub is_decimal: bool,
}

/// Bytes, or a percentage of the file.
#[derive(Clone, Copy, Debug)]
pub enum Amount {
    Bytes(u64),
    Percent(u64),
}

impl Numbers {
    pub fn number(self, text: &str) -> Result<u64, String> {
        let (number, unit) = split(text)?;
        let unit = unit.strip_suffix('b').unwrap_or(&unit);
        let (prefix, is_swapped) = unit.strip_suffix('i').map_or((unit, false), |prefix| (prefix, true));
        let power = ["", "k", "m", "g", "t", "p"].iter().position(|known| *known == prefix).filter(|_| unit != "i");
        let base: u64 = if is_swapped == self.is_decimal { 1024 } else { 1000 };
        scaled(number, base.pow(power.ok_or("expected a number, with k, m, g or t if you like")? as u32))
    }

    pub fn within(self, text: &str, least: u64, most: u64) -> Result<u64, String> {
        Some(self.number(text)?).filter(|n| (least..=most).contains(n)).ok_or(format!("expected {least} to {most}"))
    }

    pub fn block(self, text: &str) -> Result<u64, String> {
        Some(self.number(text)?).filter(|n| (1..=GIB).contains(n)).ok_or("a block has 1 byte to 1 GiB".to_owned())
    }

    pub fn amount(self, text: &str) -> Result<Amount, String> {
        match text.strip_suffix('%') {
            Some(percent) => self.within(percent, 0, 100).map(Amount::Percent),
            None => self.number(text).map(Amount::Bytes),
        }
    }
}

impl Amount {
    pub fn of(self, whole: u64) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Percent(percent) => (u128::from(whole) * u128::from(percent) / 100) as u64,
        }
    }
}

/// A bare number is in `bare_unit`, and arithmetic is in microseconds.
pub fn time_ns(text: &str, bare_unit: &str) -> Result<u64, String> {
    let (number, unit) = split(text)?;
    let unit = if unit.is_empty() && !text.starts_with('(') { bare_unit } else { &unit };
    let micros: u64 = match unit {
        "" | "us" | "usec" => 1,
        "ms" | "msec" => 1000,
        "s" | "sec" => 1_000_000,
        "m" | "min" => 60_000_000,
        "h" => 3_600_000_000,
        "d" => 86_400_000_000,
        _ => return Err("expected a time such as 100us, 5ms or 1s".to_owned()),
    };
    // People write a huge runtime for "until I stop it".
    Ok(number.saturating_mul(micros * 1000).min(MAX_NUMBER))
}

pub fn switch(text: &str) -> Result<bool, String> {
    match text {
        "" | "1" => Ok(true),
        "0" => Ok(false),
        _ => Err("expected 0 or 1".to_owned()),
    }
}

/// For reads and for writes, from `BOTH` or `READ,WRITE`. A blank leaves the default, and a third is for trims.
pub fn pair<T>(text: &str, one: impl Fn(&str) -> Result<T, String>) -> Result<[Option<T>; 2], String> {
    let mut parts = text.split(',').map(str::trim);
    let read = parts.next().unwrap_or_default();
    let [read, write] = [read, parts.next().unwrap_or(read)].map(|part| Some(part).filter(|part| !part.is_empty()));
    if text.is_empty() || parts.count() > 1 {
        return Err("expected one value, or READ,WRITE".to_owned());
    }
    Ok([read.map(&one).transpose()?, write.map(&one).transpose()?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_fios() {
        let number = |text| Numbers::default().number(text);
        assert_eq!(
            ["1k", "1KB", "1kib", "1Ki", "0x10", "512b"].map(|t| number(t).unwrap()),
            [1024, 1024, 1000, 1000, 16, 512]
        );
        assert_eq!(["1m", "1mib"].map(|t| Numbers { is_decimal: true }.number(t).unwrap()), [1_000_000, 1 << 20]);
        assert_eq!(["1.5g", "2*4k", "4x", "-1", "9000p", "1i", ""].map(|t| number(t).is_err()), [true; 7]);
        assert_eq!(["100", "2ms", "1s"].map(|t| time_ns(t, "us").unwrap()), [100_000, 2_000_000, 1_000_000_000]);
    }

    #[test]
    fn arithmetic_has_its_precedence_and_its_limits() {
        let variable = |name: &str| (name == "N").then(|| "3".to_owned());
        let around = Surroundings { memory_bytes: 2 << 30, cpus: 4, page_bytes: 4096, variable: &variable };
        let number = |text: &str| Numbers::default().number(&around.expand(text)?);
        assert_eq!(number("10*1000*$mb_memory"), Ok(20_480_000));
        assert_eq!(number("(1 + 2*${N}^2 - 7/2)"), Ok(16));
        assert_eq!([number("$ncpus"), number("${N}k"), number("$pagesize/8")], [Ok(4), Ok(3072), Ok(512)]);
        for text in ["(1/0)", "(1-2)", "(9^99)", "(1", "(4k)", "${M}", &"(".repeat(5000)] {
            assert!(number(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_pair_may_leave_either_side_blank() {
        let read = |text| pair(text, |part| Numbers::default().number(part)).unwrap();
        let wanted = [[Some(1), Some(1)], [Some(1), None], [None, Some(2)], [Some(1), Some(2)]];
        assert_eq!(["1", "1,", ",2", "1,2,3"].map(read), wanted);
    }
}
