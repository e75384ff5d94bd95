//! Masks passwords, tokens and keys in commands. Where it is in doubt, it hides too much.

use super::experiment::Experiment;
use super::kinds::Kind;

pub const MASK: &str = "***";

const SECRET_ANYWHERE: [&str; 5] = ["password", "passwd", "passphrase", "secret", "credential"];
const SECRET_ENDINGS: [&str; 11] =
    ["token", "key", "pass", "pwd", "_pw", "_pat", "auth", "authorization", "cookie", "sig", "signature"];
/// Such a name says where a secret is.
const HARMLESS_ENDINGS: [&str; 6] = ["file", "path", "dir", "stdin", "_fd", "bypass"];

/// Flags that take a secret only in these programs, by the start of their names. MySQL's takes none as a separate word.
const PROGRAMS_FLAGS: [(&str, &[&str]); 13] = [
    ("mysql", &["-p"]),
    ("mariadb", &["-p"]),
    ("mongo", &["-p"]),
    ("sshpass", &["-p"]),
    ("cqlsh", &["-p"]),
    ("7z", &["-p"]),
    ("login", &["-p"]),
    ("redis-", &["-a"]),
    ("valkey-", &["-a"]),
    ("sqlcmd", &["-P"]),
    ("zip", &["-P"]),
    ("openssl", &["-k", "-K"]),
    ("curl", &["-u", "--user", "-U", "--proxy-user"]),
];

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.".contains(c)
}

/// Of a variable, a flag, a header or a URL's parameter.
fn is_secret(name: &str) -> bool {
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit()).to_ascii_lowercase().replace(['-', '.'], "_");
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    let says_so = SECRET_ANYWHERE.iter().any(|part| name.contains(part)) || ends_in(&SECRET_ENDINGS);
    says_so && !ends_in(&HARMLESS_ENDINGS) && !name.starts_with("__no_")
}

/// Where the first value begins that follows a secret's name and one of `signs`.
fn value_start(text: &str, signs: &[&str]) -> Option<usize> {
    let after = |at: usize, sign: &str| {
        let name = text[..at].rsplit(|c| !is_name_character(c)).next()?;
        is_secret(name).then_some(at + sign.len())
    };
    signs.iter().filter_map(|sign| text.match_indices(sign).find_map(|(at, sign)| after(at, sign))).min()
}

fn mask_url(url: &str) -> String {
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + 3));
    let (account, rest) = rest.split_at(rest.rfind('@').unwrap_or(0));
    let account = match account.split_once(':') {
        Some((user, _)) if !user.contains('/') => format!("{user}:{MASK}"),
        // On the web, a user without a password is a token.
        None if scheme.contains("http") && !account.is_empty() && !account.contains('/') => MASK.to_owned(),
        _ => account.to_owned(),
    };
    let parameter =
        |part: &str| value_start(part, &["="]).map_or(part.to_owned(), |at| format!("{}{MASK}", &part[..at]));
    let address = format!("{scheme}{account}{rest}");
    Vec::from_iter(address.split('&').map(parameter)).join("&")
}

/// Goes through the arguments of commands, whose meaning depends on those before them.
#[derive(Default)]
struct Masker {
    previous: String,
    program: &'static str,
    flags: &'static [&'static str],
}

impl Masker {
    fn follows_secret_flag(&self, word: &str) -> bool {
        let flag = self.previous.as_str();
        let is_general = flag.starts_with('-') && flag.chars().all(is_name_character) && is_secret(flag);
        let is_programs = self.flags.contains(&flag) && !matches!(self.program, "mysql" | "mariadb");
        (is_general || is_programs) && !word.starts_with("--")
    }

    /// Where a secret begins that runs to the end of the word.
    fn secret_start(&self, word: &str) -> Option<usize> {
        if self.follows_secret_flag(word) {
            return Some(0);
        }
        let is_joined =
            |flag: &&&str| word.strip_prefix(**flag).is_some_and(|rest| flag.len() == 2 || rest.starts_with('='));
        if let Some(flag) = self.flags.iter().find(is_joined) {
            return Some(flag.len() + usize::from(flag.len() > 2));
        }
        // `sh -c` takes a whole line, in which a value ends at the next space.
        let is_short_flag = self.previous.starts_with('-') && !self.previous.starts_with("--");
        let takes_line = is_short_flag && self.previous.ends_with('c') || self.previous == "--prepare";
        let first = word.split(char::is_whitespace).next()?;
        if takes_line && first != word {
            return None;
        }
        // A URL has rules of its own, and a path before a colon is no header.
        let first = first.split_once("://").map_or(first, |(before, _)| before);
        let signs: &[&str] = if first.starts_with(['/', '.']) { &["="] } else { &["=", ":"] };
        value_start(first, signs).into_iter().chain(value_start(word, &["\":", "':"])).min()
    }

    fn word(&mut self, word: &str) -> String {
        let masked = match self.secret_start(word).filter(|&at| at < word.len()) {
            Some(at) => format!("{}{MASK}", mask_parts(&word[..at])),
            None => mask_parts(word),
        };
        let name = word.rsplit(['/', '=']).next().unwrap_or(word);
        if let Some(&known) =
            PROGRAMS_FLAGS.iter().find(|(program, _)| name.starts_with(program) && self.flags.is_empty())
        {
            (self.program, self.flags) = known;
        }
        self.previous = word.to_owned();
        masked
    }
}

fn mask_parts(word: &str) -> String {
    match word {
        _ if word.contains(char::is_whitespace) => mask(word),
        _ if word.contains("://") => mask_url(word),
        _ => word.to_owned(),
    }
}

fn ends_word(c: char) -> bool {
    c.is_whitespace() || ";&|()<>`".contains(c)
}

/// The length of the first word as a shell reads it. A quote that is never closed is an ordinary character.
fn word_length(line: &str) -> usize {
    let (mut characters, mut quote) = (line.char_indices(), None);
    while let Some((at, c)) = characters.next() {
        match (quote, c) {
            (None | Some('"'), '\\') => _ = characters.next(),
            (Some(open), _) if c == open => quote = None,
            (None, '\'' | '"') if line[at + 1..].contains(c) => quote = Some(c),
            (None, _) if ends_word(c) => return at,
            _ => {}
        }
    }
    line.len()
}

/// For a line of the shell, or a message that holds one.
pub fn mask(line: &str) -> String {
    let (mut masker, mut out, mut rest) = (Masker::default(), String::new(), line);
    while let Some(start) = rest.find(|c| !ends_word(c)) {
        let (gap, typed) = (&rest[..start], &rest[start..start + word_length(&rest[start..])]);
        if gap.contains([';', '&', '|']) {
            masker = Masker::default();
        }
        out += gap;
        let masked = match shlex::split(typed).as_deref() {
            Some([word]) if word != typed => match masker.word(word) {
                masked if masked == *word => typed.to_owned(),
                masked if masked.contains(ends_word) => format!("'{masked}'"),
                masked => masked,
            },
            // What a shell could not read is taken piece by piece.
            _ => Vec::from_iter(typed.split(char::is_whitespace).map(|piece| masker.word(piece))).join(" "),
        };
        out += &masked;
        rest = &rest[start + typed.len()..];
    }
    out + rest
}

impl Experiment {
    /// The index in the command line at which the words of `run`'s command begin.
    pub fn command_start(&self) -> Option<usize> {
        let mut rest = self.points.first().filter(|_| self.kind == Kind::Run)?.name.as_str();
        for (at, word) in self.command_line.iter().enumerate().rev() {
            if rest == word {
                return Some(at);
            }
            rest = rest.strip_suffix(word.as_str())?.strip_suffix(' ')?;
        }
        None
    }

    pub fn mask_secrets(&mut self) {
        let (start, mut masker) = (self.command_start(), Masker::default());
        for word in &mut self.command_line {
            // Each command that `versus` or a flag takes is a whole line.
            *word = if self.kind == Kind::Run { masker.word(word) } else { mask(word) };
        }
        match start {
            // Its name does not show where a word with spaces ends.
            Some(at) => self.points[0].name = self.command_line[at..].join(" "),
            None => {
                let commands = self.points.iter_mut().filter(|point| point.load.is_command());
                commands.for_each(|point| point.name = mask(&point.name));
            }
        }
        self.victim = self.victim.as_deref().map(mask);
        if let super::experiment::Ending::Failed(message) = &mut self.ending {
            *message = mask(message);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_and_the_rest_stays() {
        let cases = [
            ("env PGPASSWORD=s3 psql -p 5432 db", "env PGPASSWORD=*** psql -p 5432 db"),
            (
                "A_TOKEN='s3 s3' MYSQL_PWD=\"s3\\\" s3\" x; apiKey=s3\\ s3|y",
                "A_TOKEN=*** MYSQL_PWD=*** x; apiKey=***|y",
            ),
            ("sh -c 'AWS_SECRET_ACCESS_KEY=\"s3 s3\" aws ls'", "sh -c 'AWS_SECRET_ACCESS_KEY=*** aws ls'"),
            (
                "x --password s3 --api-key=s3 -Ddb.pass=s3 --token --v",
                "x --password *** --api-key=*** -Ddb.pass=*** --token --v",
            ),
            (
                "psql postgres://me:s3/@s3@host/db 'host=a password=s3 port=1'",
                "psql postgres://me:***@host/db 'host=a password=*** port=1'",
            ),
            ("wget 'https://s3@a/b?x=1&sig=s3&y=2' ssh://me@a", "wget 'https://***@a/b?x=1&sig=***&y=2' ssh://me@a"),
            ("DATABASE_URL=mysql://me:s3@a API_KEY=x://s3", "DATABASE_URL=mysql://me:***@a API_KEY=***"),
            ("curl -u me:s3 -H 'Authorization: Bearer s3' a", "curl -u *** -H Authorization:*** a"),
            ("curl --user=me:s3 -d '{\"token\": \"s3\"}' a", "curl --user=*** -d {\"token\":*** a"),
            ("/bin/mysqldump -ps3 db | mysql -p db; mkdir -p a", "/bin/mysqldump -p*** db | mysql -p db; mkdir -p a"),
            ("sshpass -p s3 ssh a && redis-cli -a s3 ping", "sshpass -p *** ssh a && redis-cli -a *** ping"),
            ("--setup=old=PGPASSWORD='s3;s3' psql", "--setup=old=PGPASSWORD=*** psql"),
            ("mount -o user=a,password=s3 //a/b", "mount -o user=a,password=*** //a/b"),
            ("the command `TOKEN=s3 a` failed; it's gone", "the command `TOKEN=*** a` failed; it's gone"),
        ];
        for (typed, shown) in cases {
            assert_eq!([mask(typed), mask(shown)], [shown; 2]);
        }
        for harmless in [
            "dd if=/dev/zero of='my file' bs=1M",
            "restic --password-file /etc/pw --key-size=16 --no-password backup PGPASSFILE=/a",
            "cannot open /run/secret: iotoll's key: isn't  there",
            "rsync -a me@host:/a https://host/a@b",
        ] {
            assert_eq!(mask(harmless), harmless);
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded::config(500))]
        #[test]
        fn no_quoting_lets_a_value_through(value in "[Z '\"\\\\;&=:@/é#]{1,12}", noise in "[a '\"\\\\;#é\t]{0,12}") {
            let quote = |word: &str| shlex::try_quote(word).unwrap().into_owned();
            let line = format!("PGPASSWORD={} psql --token {}", quote(&value), quote(&value));
            for line in [format!("sh -c {}", quote(&line)), line] {
                proptest::prop_assert!(!mask(&line).contains('Z'), "{}", mask(&line));
            }
            proptest::prop_assert_eq!(mask(&noise).matches('a').count(), noise.matches('a').count());
        }
    }
}
