//! Decodes the ring buffer's events: samples of stacks, of calls and of faults, and the names that they use.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use zerocopy::FromBytes;

use super::calls::Deed;
use super::layout::{self, Call, CgroupEvent, DiskEvent, Event, FileEvent, InterruptEvent, OwnerEvent, SampleHead};
use super::names::{Errand, File, Names, Owner, Target, text};
use super::symbols::Symbols;
use crate::model::doings::Doings;
use crate::model::layers::{KernelLayer, Rule, SOFTIRQ_FRAME, Sign, USER_FRAME};
use crate::model::{Cpu, stacks};

const MAX_CACHED_FRAMES: usize = 30_000;

#[derive(Clone, Debug)]
pub struct Frame {
    pub name: Arc<str>,
    pub rule: Option<Rule>,
    pub doings: Doings,
}

impl Frame {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), rule: Rule::of(name), doings: Doings::of_function(name) }
    }
}

/// A path as a call has it. If it is relative, it starts at the sample's target.
#[derive(Clone, Debug)]
pub struct Lookup {
    pub path: String,
    /// The thread's root directory, and a number for the mounts that it sees.
    pub root: Option<Arc<File>>,
    pub view: u64,
    /// A symbolic link that the kernel was following, and its text.
    pub link: Option<(Arc<File>, String)>,
}

#[derive(Clone, Debug, Default)]
pub struct Sample {
    pub errand: Errand,
    pub deed: Deed,
    /// Its call has a descriptor or a path.
    pub names_a_file: bool,
    /// What a copy writes to.
    pub destination: Target,
    pub lookup: Option<Lookup>,
    /// The number of the soft interrupt that it is in.
    pub softirq: Option<u8>,
    pub is_ring_worker: bool,
    /// It has the name of iotoll's workers.
    pub is_load_worker: bool,
    /// Innermost first. User time has none.
    pub frames: Vec<Frame>,
}

impl Sample {
    pub fn owner(&self) -> Option<&Owner> {
        self.errand.owner.as_deref()
    }

    /// The label of the interrupt line whose handler its thread runs, as `irq/24-nvme0q1` does.
    pub fn threaded_line(&self) -> Option<&str> {
        let thread = self.owner().filter(|owner| owner.is_kernel)?;
        Some(thread.name().strip_prefix("irq/")?.split_once('-')?.0)
    }

    pub fn rules(&self) -> impl Iterator<Item = Option<Rule>> + Clone {
        self.frames.iter().map(|frame| frame.rule)
    }

    pub fn shows(&self, signs: &[Sign]) -> bool {
        self.rules().flatten().any(|rule| signs.contains(&rule.sign))
    }

    pub fn layer(&self) -> KernelLayer {
        match KernelLayer::of_stack(self.rules()) {
            layer if self.softirq.is_some() && layer != KernelLayer::Crypto => KernelLayer::Softirq,
            _ if self.frames.is_empty() => KernelLayer::User,
            layer => layer,
        }
    }

    /// A soft interrupt's stack leaves out whatever it interrupted.
    pub fn own_frames(&self) -> &[Frame] {
        let is_softirq = |frame: &Frame| frame.rule.is_some_and(|rule| rule.layer == KernelLayer::Softirq);
        let own = self.softirq.and_then(|_| self.frames.iter().position(is_softirq)).unwrap_or(self.frames.len());
        &self.frames[..own]
    }

    pub fn folded(&self) -> String {
        let mut stack = match self.softirq {
            Some(_) => SOFTIRQ_FRAME.to_owned(),
            None => stacks::frame(self.owner().map_or("[unknown]", Owner::name)),
        };
        let user = self.frames.is_empty().then_some(USER_FRAME);
        for name in self.own_frames().iter().rev().map(|frame| &*frame.name).chain(user) {
            stack.extend([";", name]);
        }
        stack
    }
}

/// Like calls in one burst, like requests of a ring, or like faults.
#[derive(Clone, Debug, Default)]
pub struct Touch {
    pub owner: Option<Arc<Owner>>,
    pub deed: Deed,
    pub is_ring: bool,
    pub target: Target,
    pub destination: Target,
    pub thread: u64,
    pub cpu: Cpu,
    pub burst: u64,
    pub count: u64,
    /// For faults, the number of those that the samples stand for.
    pub bytes: u64,
}

#[derive(Debug, Default)]
pub struct Events {
    pub samples: Vec<Sample>,
    pub touches: Vec<Touch>,
    /// By burst and thread: the kernel's count of that thread's reads and writes, at its first touch and its last.
    pub tallies: BTreeMap<(u64, u64), [u64; 2]>,
    /// Those on a hog, while they are logged.
    pub interrupts: Vec<InterruptEvent>,
}

#[derive(Default)]
pub struct Decoder {
    pub symbols: Symbols,
    /// An address had no symbol, so a module may have been loaded.
    pub has_met_unknown: bool,
    pub names: Names,
    frames: HashMap<u64, Frame>,
}

impl Decoder {
    pub fn use_symbols(&mut self, symbols: Symbols) {
        self.symbols = symbols;
        self.frames.clear();
        self.has_met_unknown = false;
    }

    fn frame(&mut self, address: u64) -> Frame {
        let look_up = || {
            let name = self.symbols.name(address);
            self.has_met_unknown |= name.is_none();
            Frame::named(name.unwrap_or("[unknown]"))
        };
        self.frames.entry(address).or_insert_with(look_up).clone()
    }

    fn sample(&mut self, head: &SampleHead, addresses: &[u8]) -> Sample {
        let addresses = addresses.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word));
        // A caller's address is that after its call, which may be the start of the next function.
        let frames = addresses.enumerate().map(|(depth, address)| address.saturating_sub((depth > 0).into()));
        let frames = frames.map(|address| self.frame(address)).collect();
        let call = Call::numbered(head.call);
        let lookup = (head.has_lookup != 0).then(|| Lookup {
            path: text(&head.lookup.path),
            root: self.names.file(head.lookup.root),
            view: head.lookup.view,
            link: self.names.file(head.lookup.link).map(|link| (link, text(&head.lookup.target))),
        });
        Sample {
            errand: self.names.errand(&head.errand),
            deed: call.deed(),
            names_a_file: call.descriptor != 0 || call.path != 0,
            destination: self.names.target(head.other_file),
            lookup,
            softirq: head.softirq.checked_sub(1),
            is_ring_worker: head.is_ring_worker != 0,
            is_load_worker: head.is_load_worker != 0,
            frames,
        }
    }

    fn note_name(&mut self, kind: Event, event: &[u8]) -> Option<()> {
        match kind {
            Event::Cgroup => self.names.note_cgroup(&CgroupEvent::read_from_bytes(event).ok()?),
            Event::Owner => self.names.note_owner(&OwnerEvent::read_from_bytes(event).ok()?),
            Event::Disk => self.names.note_disk(&DiskEvent::read_from_bytes(event).ok()?),
            Event::File => self.names.note_file(&FileEvent::read_from_bytes(event).ok()?),
            Event::Sample | Event::Touch | Event::Interrupt => {}
        }
        Some(())
    }

    pub fn decode(&mut self, events: &[Vec<u8>]) -> Events {
        if self.frames.len() > MAX_CACHED_FRAMES {
            self.frames.clear();
        }
        let mut decoded = Events::default();
        let mut touches = BTreeMap::new();
        for event in events {
            let Some(kind) = u64::read_from_prefix(event).ok().and_then(|(kind, _)| Event::from_repr(kind)) else {
                continue;
            };
            match kind {
                Event::Sample if let Ok((head, addresses)) = SampleHead::read_from_prefix(event) => {
                    decoded.samples.push(self.sample(&head, addresses));
                }
                Event::Touch if let Ok(raw) = layout::Touch::read_from_bytes(event) => {
                    let alike =
                        (raw.owner, raw.deed, raw.is_ring, raw.file, raw.other_file, raw.thread, raw.cpu, raw.burst);
                    let touch = touches.entry(alike).or_insert_with(|| Touch {
                        owner: self.names.owner(raw.owner),
                        deed: Deed::from_repr(raw.deed as u8).unwrap_or_default(),
                        is_ring: raw.is_ring != 0,
                        target: self.names.target(raw.file),
                        destination: self.names.target(raw.other_file),
                        thread: raw.thread,
                        cpu: raw.cpu as Cpu,
                        burst: raw.burst.into(),
                        ..Touch::default()
                    });
                    if touch.deed != Deed::Fault {
                        decoded.tallies.entry((touch.burst, raw.thread)).or_insert([raw.tally; 2])[1] = raw.tally;
                    }
                    touch.count += raw.weight;
                    touch.bytes = touch.bytes.saturating_add(raw.weight.saturating_mul(raw.bytes));
                }
                Event::Interrupt => decoded.interrupts.extend(InterruptEvent::read_from_bytes(event).ok()),
                _ => _ = self.note_name(kind, event),
            }
        }
        decoded.touches = touches.into_values().collect();
        decoded
    }
}
