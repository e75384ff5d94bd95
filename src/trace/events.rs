//! Decodes the ring buffer's events: samples, and the names of owners, cgroups and disks.

use std::collections::HashMap;
use std::sync::Arc;

use zerocopy::FromBytes;

use super::layout::{CgroupEvent, DiskEvent, Event, OwnerEvent, SampleHead};
use super::symbols::Symbols;
use crate::model::{KernelLayer, Rule, SOFTIRQ_FRAME, USER_FRAME, stacks};

/// `enum sample_flag` in `bpf/`.
const IN_SOFTIRQ: u64 = 1;
const RING_WORKER: u64 = 2;
const LOAD_WORKER: u64 = 4;
const ON_DISK: u64 = 8;
const NO_FILE: u64 = 16;

/// A name that has not been announced for so many epochs is forgotten. A request is seldom in flight for longer.
const EPOCHS_KEPT: u64 = 10;
const MAX_CACHED_FRAMES: usize = 30_000;

/// A process under one name and in one cgroup, or a kernel thread at one kind of work.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Owner {
    /// Zero outside iotoll's PID namespace.
    pub pid: i32,
    pub name: String,
    pub is_kernel: bool,
    /// It is the scope's ancestor, or descends from that.
    pub is_descendant: bool,
    /// A kernel thread has one only while it works for one.
    pub cgroup: Option<Arc<Cgroup>>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Cgroup {
    pub path: String,
    /// It is the scope's, or lies below that.
    pub is_descendant: bool,
}

#[derive(Clone, Debug)]
pub struct Frame {
    pub name: Arc<str>,
    pub rule: Option<Rule>,
}

impl Frame {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), rule: Rule::of(name) }
    }
}

/// What the first argument of a system call is, if it is taken for a descriptor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Descriptor {
    /// A block device, or a file on one, with the kernel's number for the device.
    OnDisk(u32),
    /// A pipe, a socket or a character device.
    NoFile,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default)]
pub struct Sample {
    /// `None` in a soft interrupt, and where the announcement was lost.
    pub owner: Option<Arc<Owner>>,
    pub in_softirq: bool,
    pub is_ring_worker: bool,
    pub is_load_worker: bool,
    pub syscall: i64,
    pub descriptor: Descriptor,
    /// Innermost first. User time has none.
    pub frames: Vec<Frame>,
}

impl Sample {
    pub fn rules(&self) -> impl Iterator<Item = Option<Rule>> + Clone {
        self.frames.iter().map(|frame| frame.rule)
    }

    pub fn layer(&self) -> KernelLayer {
        match KernelLayer::of_stack(self.rules()) {
            layer if self.in_softirq && layer != KernelLayer::Crypto => KernelLayer::Softirq,
            _ if self.frames.is_empty() => KernelLayer::User,
            layer => layer,
        }
    }

    /// A soft interrupt's stack leaves out whatever it interrupted.
    pub fn folded(&self) -> String {
        let is_softirq = |frame: &Frame| frame.rule.is_some_and(|rule| rule.layer == KernelLayer::Softirq);
        let own = self.frames.iter().position(is_softirq).filter(|_| self.in_softirq).unwrap_or(self.frames.len());
        let thread = self.owner.as_ref().map_or("[unknown]", |owner| &owner.name);
        let mut stack = if self.in_softirq { SOFTIRQ_FRAME.to_owned() } else { stacks::frame(thread) };
        let user = self.frames.is_empty().then_some(USER_FRAME);
        self.frames[..own]
            .iter()
            .rev()
            .map(|frame| &*frame.name)
            .chain(user)
            .for_each(|name| stack.extend([";", name]));
        stack
    }
}

/// Each with the epoch of its last announcement.
type Names<T> = HashMap<u64, (Arc<T>, u64)>;

#[derive(Default)]
pub struct Decoder {
    pub symbols: Symbols,
    /// An address had no symbol, so a module may have been loaded.
    pub has_met_unknown: bool,
    pub epoch: u64,
    frames: HashMap<u64, Frame>,
    owners: Names<Owner>,
    cgroups: Names<Cgroup>,
    disks: Names<str>,
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

impl Decoder {
    pub fn use_symbols(&mut self, symbols: Symbols) {
        (self.symbols, self.frames, self.has_met_unknown) = (symbols, HashMap::new(), false);
    }

    pub fn owner(&self, id: u64) -> Option<Arc<Owner>> {
        Some(self.owners.get(&id)?.0.clone())
    }

    pub fn disk(&self, id: u64) -> Option<Arc<str>> {
        Some(self.disks.get(&id)?.0.clone())
    }

    pub fn next_epoch(&mut self) {
        self.epoch += 1;
        let oldest = self.epoch.saturating_sub(EPOCHS_KEPT);
        self.owners.retain(|_, (_, epoch)| *epoch >= oldest);
        self.cgroups.retain(|_, (_, epoch)| *epoch >= oldest);
        self.disks.retain(|_, (_, epoch)| *epoch >= oldest);
        if self.frames.len() > MAX_CACHED_FRAMES {
            self.frames.clear();
        }
    }

    fn frame(&mut self, address: u64) -> Frame {
        let look_up = || {
            let name = self.symbols.name(address);
            self.has_met_unknown |= name.is_none();
            Frame::named(name.unwrap_or("[unknown]"))
        };
        self.frames.entry(address).or_insert_with(look_up).clone()
    }

    fn sample(&mut self, event: &[u8]) -> Option<Sample> {
        let (head, addresses) = SampleHead::read_from_prefix(event).ok()?;
        let has = |flag: u64| head.flags & flag != 0;
        let addresses = addresses.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word));
        // A caller's address is that after its call, which may be the start of the next function.
        let frames = addresses.enumerate().map(|(depth, address)| address.saturating_sub((depth > 0).into()));
        Some(Sample {
            frames: frames.map(|address| self.frame(address)).collect(),
            owner: self.owner(head.owner),
            in_softirq: has(IN_SOFTIRQ),
            is_ring_worker: has(RING_WORKER),
            is_load_worker: has(LOAD_WORKER),
            syscall: head.syscall,
            descriptor: match () {
                _ if has(ON_DISK) => Descriptor::OnDisk(head.device as u32),
                _ if has(NO_FILE) => Descriptor::NoFile,
                _ => Descriptor::Unknown,
            },
        })
    }

    /// Notes a name, or returns a sample.
    pub fn decode(&mut self, event: &[u8]) -> Option<Sample> {
        match Event::from_repr(u64::read_from_prefix(event).ok()?.0)? {
            Event::Sample => return self.sample(event),
            Event::Owner => {
                let event = OwnerEvent::read_from_bytes(event).ok()?;
                let owner = Owner {
                    pid: event.pid as i32,
                    name: text(&event.name).trim_end_matches('/').to_owned(),
                    is_kernel: event.is_kernel != 0,
                    // An orphan is still a descendant.
                    is_descendant: event.is_descendant != 0
                        || self.owner(event.id).is_some_and(|old| old.is_descendant),
                    cgroup: self.cgroups.get(&event.cgroup).map(|(cgroup, _)| cgroup.clone()),
                };
                self.owners.insert(event.id, (owner.into(), self.epoch));
            }
            Event::Cgroup => {
                let event = CgroupEvent::read_from_bytes(event).ok()?;
                let names = event.names.get(..event.length as usize)?.rsplit(|&byte| byte == 0).skip(1);
                let path = format!("/{}", Vec::from_iter(names.map(text)).join("/"));
                let cgroup = Cgroup { path, is_descendant: event.is_descendant != 0 };
                self.cgroups.insert(event.id, (cgroup.into(), self.epoch));
            }
            Event::Disk => {
                let event = DiskEvent::read_from_bytes(event).ok()?;
                self.disks.insert(event.id, (text(&event.name).into(), self.epoch));
            }
        }
        None
    }
}
