//! What a cause is shown, and what it answers.

use std::collections::BTreeMap;

use super::part::Part;
use super::stacks::Stack;
use crate::model::doings::Doing;
use crate::model::finding::{Code, Fact, Trial};
use crate::model::units::show_bytes;
use crate::model::watch::Slice;
use crate::model::watch::cost::Amount;
use crate::model::watch::rows::{Key, Name};

/// A sentence has at most so many characters of a name.
const NAME_LENGTH: usize = 44;

/// Which rows a cause looks at together.
#[derive(Clone, Copy)]
pub enum Scope {
    /// A program in one cgroup.
    Program,
    Cgroup,
    Mount,
    Disk,
    Machine,
}

impl Scope {
    pub fn name(self, key: &Key) -> Key {
        let mut name = Key::default();
        match self {
            Self::Program => {
                name.owner.program.clone_from(&key.owner.program);
                name.owner.cgroup.clone_from(&key.owner.cgroup);
            }
            Self::Cgroup => name.owner.cgroup.clone_from(&key.owner.cgroup),
            Self::Mount => name.object.mount.clone_from(&key.object.mount),
            Self::Disk => name.object.disk.clone_from(&key.object.disk),
            Self::Machine => {}
        }
        name
    }
}

pub struct Cause {
    pub code: Code,
    pub scope: Scope,
    pub judge: for<'a> fn(&Case<'a>) -> Option<Claim<'a>>,
}

/// The rows that a cause accounts for, and why.
#[derive(Default)]
pub struct Claim<'a> {
    pub rows: Part<'a>,
    /// What was seen, as a sentence without its end.
    pub seen: String,
    pub cure: Option<String>,
    pub evidence: BTreeMap<&'static str, Fact>,
    pub trial: Option<Trial>,
    /// The rows of whoever is to be named, if not all.
    pub culprit: Option<Part<'a>>,
}

impl<'a> Claim<'a> {
    pub fn new(rows: Part<'a>, seen: String, cure: impl Into<String>) -> Self {
        Self { rows, seen, cure: Some(cure.into()), ..Self::default() }
    }

    pub fn figure(mut self, name: &'static str, figure: impl Into<Option<f64>>) -> Self {
        self.evidence.extend(figure.into().filter(|figure| figure.is_finite()).map(|it| (name, Fact::Figure(it))));
        self
    }

    pub fn text(mut self, name: &'static str, text: Option<impl ToString>) -> Self {
        self.evidence.extend(text.map(|text| (name, Fact::Text(text.to_string()))));
        self
    }
}

pub struct Case<'a> {
    pub seen: &'a Slice,
    pub stacks: &'a [Stack<'a>],
    /// Whether programs and files may be named.
    pub is_private: bool,
    /// The rows of the scope; and of those, the ones that no finding has.
    pub all: Part<'a>,
    pub free: Part<'a>,
    /// The kernel's work for nobody, as far as no finding has it.
    pub unowned: Part<'a>,
}

/// The end of a long name.
pub fn short(name: &str) -> String {
    match name.char_indices().rev().nth(NAME_LENGTH) {
        Some((at, character)) => format!("..{}", &name[at + character.len_utf8()..]),
        None => name.to_owned(),
    }
}

/// To two digits, as in 850,000.
pub fn about(number: f64) -> String {
    let unit = 10f64.powf((number.max(1.0).log10().floor() - 1.0).max(0.0));
    let digits = format!("{:.0}", (number / unit).round() * unit);
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    Vec::from_iter(groups).join(",")
}

pub fn size(bytes: f64) -> String {
    match bytes {
        ..1.5 => "1 byte".to_owned(),
        ..1023.5 => format!("{bytes:.0} bytes"),
        _ => show_bytes(bytes.round()).replace(".00 ", " ").replace(".0 ", " "),
    }
}

/// `None` unless there is something to divide by.
pub fn each(amount: f64, count: f64) -> Option<f64> {
    (count > 0.0).then(|| amount / count)
}

fn mount_top(part: &Part<'_>) -> Option<Name> {
    part.main(0.3, |key| Some(key.object.mount.as_ref()?.top()))
}

impl<'a> Case<'a> {
    pub fn per_s(&self, amount: Amount) -> f64 {
        amount.sum() * 1e9 / self.seen.length_ns.max(1) as f64
    }

    /// Of calls and what they asked for. `None` if none were counted.
    pub fn asked_per_s(&self, amount: Amount) -> Option<f64> {
        each(amount.sum() * 1e9, self.seen.counted_ns as f64)
    }

    /// The share that some rows have of all the cost of their owners, in this scope.
    pub fn share(&self, part: &Part<'a>) -> f64 {
        part.share_of(&self.all.of_owners_in(part))
    }

    /// The free rows that do any of these, if they have that share of their owners' cost.
    pub fn showing(&self, doings: &[Doing], least_share: f64) -> Option<Part<'a>> {
        Some(self.free.doing(doings)).filter(|part| self.share(part) >= least_share)
    }

    pub fn program(&self, part: &Part<'_>) -> Option<Name> {
        let name = |key: &Key| key.owner.program.clone().filter(|_| self.is_private || key.is_kernels());
        part.main(0.3, name)
    }

    pub fn cgroup(&self, part: &Part<'_>) -> Option<Name> {
        part.main(0.3, Key::cgroup_path)
    }

    pub fn path(&self, part: &Part<'_>) -> Option<Name> {
        let mut rows = part.rows();
        if !self.is_private {
            rows.rename(Key::make_public);
        }
        // A plus sign marks one file among many, which would mislead here.
        rows.main_place().filter(|place| !place.ends_with(" +")).or_else(|| mount_top(part))
    }

    /// The subject of a sentence, with its cgroup unless that is the root.
    pub fn who(&self, part: &Part<'_>) -> String {
        let program = self.program(part).map_or("A program".to_owned(), |name| short(&name));
        match self.cgroup(part).filter(|path| &**path != "/") {
            Some(path) => format!("{program} in {}", short(&self.seen.name_of_cgroup(&path))),
            None => program,
        }
    }

    /// As in " to /var/log/app.log", or nothing.
    pub fn place(&self, preposition: &str, part: &Part<'_>) -> String {
        match self.path(part) {
            None => String::new(),
            // Only the disk is known, and the program does not work on that itself.
            Some(disk) if !disk.contains('/') => format!(" on {disk}"),
            Some(top) if preposition != "on" && Some(&top) == mount_top(part).as_ref() => match preposition {
                "" => format!(" files on {}", short(&top)),
                _ => format!(" {preposition} files on {}", short(&top)),
            },
            Some(path) if preposition.is_empty() => format!(" {}", short(&path)),
            Some(path) => format!(" {preposition} {}", short(&path)),
        }
    }

    pub fn mount(&self, part: &Part<'_>) -> Option<Name> {
        part.main(0.3, |key| Some(key.object.mount.clone()?.path))
    }

    pub fn mount_options(&self, part: &Part<'_>) -> Option<&'a str> {
        Some(self.seen.settings.mounts.get(&self.mount(part)?)?)
    }

    /// Of the main disk of some rows: the file of one of its settings, and the value.
    pub fn queue_setting(&self, part: &Part<'_>, name: &str) -> Option<(String, &'a str)> {
        let disk = part.main(0.3, |key| key.object.disk.clone())?;
        let value = self.seen.settings.disks.get(&disk)?.get(&format!("queue/{name}"))?;
        Some((format!("/sys/block/{disk}/queue/{name}"), value))
    }

    /// The name that `pick` gives most of the time to, among the stacks that do any of these.
    pub fn heaviest(
        &self,
        part: &Part<'_>,
        doings: &[Doing],
        pick: impl Fn(&Stack<'a>) -> Option<&'a str>,
    ) -> Option<&'a str> {
        let threads = part.split(|key| key.owner.program.clone());
        let workers = part.split(|key| key.owner.thread.clone());
        let mut times = BTreeMap::<&str, u64>::new();
        for stack in self.stacks.iter().filter(|stack| doings.is_empty() || stack.doings.has_any(doings)) {
            let name = Some(Name::from(stack.thread));
            if let Some(picked) = pick(stack).filter(|_| threads.contains_key(&name) || workers.contains_key(&name)) {
                *times.entry(picked).or_default() += stack.ns;
            }
        }
        times.into_iter().max_by_key(|&(_, ns)| ns).map(|(name, _)| name)
    }

    /// The heaviest of the outermost functions that show `doing`.
    pub fn function(&self, part: &Part<'_>, doing: Doing) -> Option<&'a str> {
        self.heaviest(part, &[doing], |stack| stack.showing(doing).next())
    }
}
