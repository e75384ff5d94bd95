//! Decides whether a sample is I/O: by the file that its thread works on, and by its frames only where no file is known.

mod container_paths;
mod habits;
mod places;
mod views;

use std::collections::BTreeMap;

use self::habits::Habits;
pub use self::habits::{Habit, Shares};
use self::places::Places;
pub use self::places::{Place, Stored};
use crate::host::{Host, serves_disks};
use crate::model::layers::Sign;
use crate::model::watch::rows;
use crate::trace::{Channel, Deed, Observed, Owner, Sample, Target, Touch};

/// A thread that has not served for so many slices is no server.
const SERVER_SLICES: u32 = 5;
/// Frames that only storage has.
const OF_STORAGE: [Sign; 3] = [Sign::Storage, Sign::Requests, Sign::Reclaim];

pub struct Classifier {
    pub places: Places,
    habits: Habits,
    /// Each with the slices since it was last seen to serve.
    servers: BTreeMap<rows::Owner, (Channel, u32)>,
}

impl Classifier {
    pub fn new(host: Host) -> Self {
        Self { places: Places::new(host), habits: Habits::new(), servers: BTreeMap::new() }
    }

    fn note_server(&mut self, owner: &Owner, deed: Deed, targets: [&Target; 2]) {
        for target in targets {
            // A listener that never answers only takes notes.
            if let Target::Channel(channel) = *target
                && (channel != Channel::Scanner || deed == Deed::Write)
                && owner.name() != places::LXCFS
            {
                self.servers.insert(owner.names.clone(), (channel, 0));
            }
        }
    }

    fn note_touch(&mut self, touch: &Touch, owner: &Owner) {
        self.note_server(owner, touch.deed, [&touch.target, &touch.destination]);
        let habit = match touch.deed {
            _ if touch.is_ring => Habit::Rings,
            Deed::Open => Habit::Opens,
            Deed::Fault | Deed::Map => Habit::Maps,
            _ => return,
        };
        match self.places.of_target(&touch.target) {
            Place::Unknown if touch.deed == Deed::Fault => {
                self.habits.note(habit, &owner.names, &Place::Anonymous, touch.count as f64);
            }
            Place::Unknown => {}
            // Faults are sampled far more thinly than the calls in a burst, which only stand in where there are none.
            place if touch.deed == Deed::Map => self.habits.note(habit, &owner.names, &place, 1e-3),
            place => self.habits.note(habit, &owner.names, &place, touch.count as f64),
        }
    }

    /// Takes in all that a reading shows of who does what, before any of its samples is judged.
    pub fn learn(&mut self, observed: &Observed) {
        self.places.advance(observed.length_ns);
        self.habits.next_slice();
        self.servers.values_mut().for_each(|(_, age)| *age += 1);
        self.servers.retain(|_, (_, age)| *age < SERVER_SLICES);
        let samplers = observed.events.samples.iter().filter_map(|sample| sample.errand.owner.as_ref());
        let submitters = observed.accounts.iter().filter_map(|(errand, ..)| errand.owner.as_ref());
        let callers = observed.events.touches.iter().filter_map(|touch| touch.owner.as_ref());
        // The last to act in a container is the least likely to be the runtime's helper, or to have ended.
        samplers.rev().chain(callers.rev()).chain(submitters).for_each(|owner| self.places.meet(owner));
        for touch in &observed.events.touches {
            if let Some(owner) = &touch.owner {
                self.note_touch(touch, owner);
            }
        }
        for sample in &observed.events.samples {
            let Some(owner) = sample.owner() else { continue };
            self.note_server(owner, sample.deed, [&sample.errand.target, &sample.destination]);
            if let Some(lookup) = &sample.lookup {
                self.places.learn(lookup, owner.names.pid);
            }
        }
    }

    /// What this owner serves, if it does storage's work in user space.
    pub fn serves(&self, owner: &Owner) -> Option<Channel> {
        Some(self.servers.get(&owner.names)?.0)
    }

    /// Where an owner's calls go, when they name no file that a hook can see.
    pub fn shares(&self, habit: Habit, owner: &Owner, fits: impl Fn(&Place) -> bool) -> Shares {
        self.habits.shares(habit, &owner.names, fits)
    }

    /// By the owner's habit, as far as that agrees with the frames.
    fn by_habit(&mut self, habit: Habit, sample: &Sample, owner: &Owner) -> Place {
        if sample.shows(&OF_STORAGE) {
            self.habits.draw(habit, &owner.names, Place::is_storage)
        } else if sample.shows(&[Sign::Elsewhere, Sign::Anonymous]) {
            Place::Elsewhere
        } else if sample.shows(&[Sign::AnyFile]) {
            self.habits.draw(habit, &owner.names, |place| *place != Place::Anonymous)
        } else {
            self.habits.draw(habit, &owner.names, |_| true)
        }
    }

    fn of_call(&mut self, sample: &Sample, owner: &Owner) -> Place {
        if let Some(lookup) = &sample.lookup {
            let place = self.places.of_lookup(lookup, &sample.errand.target);
            self.habits.note(Habit::LooksUp, &owner.names, &place, 1.0);
            return place;
        }
        let source = self.places.of_target(&sample.errand.target);
        let destination = self.places.of_target(&sample.destination);
        // A copy between two files is shared as its samples fall.
        let is_writing = sample.frames.iter().any(|frame| frame.name.contains("write"));
        let habit = match sample.deed {
            _ if destination.is_storage() && (is_writing || !source.is_storage()) => return destination,
            _ if source != Place::Unknown => return source,
            _ if sample.is_ring_worker => Habit::Rings,
            Deed::Wait | Deed::Submit => Habit::Rings,
            Deed::Close => Habit::Opens,
            _ if sample.names_a_file => return Place::Unknown,
            Deed::Sync if !sample.shows(&[Sign::Mapping]) => return Place::some_storage(),
            Deed::Unmap => Habit::Maps,
            Deed::None | Deed::Sync | Deed::Exit if sample.shows(&[Sign::Mapping]) => Habit::Maps,
            _ if sample.shows(&OF_STORAGE) => return Place::Unknown,
            _ => return Place::Elsewhere,
        };
        self.by_habit(habit, sample, owner)
    }

    fn of_kernel_thread(&mut self, sample: &Sample, owner: &Owner) -> Place {
        let place = self.places.of_target(&sample.errand.target);
        let works_on_files = sample.shows(&[Sign::AnyFile]) && !sample.shows(&[Sign::Elsewhere]);
        let completes_requests = sample.threaded_line().is_some() && sample.errand.client.is_some();
        if place.is_storage() {
            place
        } else if sample.shows(&OF_STORAGE) || works_on_files || completes_requests || serves_disks(owner.name()) {
            Place::some_storage()
        } else {
            Place::Elsewhere
        }
    }

    /// Of a sample in the kernel. It is I/O if the place is storage, and undecided if that is unknown.
    pub fn place(&mut self, sample: &Sample) -> Place {
        let is_irq_thread = sample.threaded_line().is_some();
        // The hooks have the time of handlers. Outside them, this is an interrupt's entry or exit.
        let is_interrupt = sample.layer().is_interrupt() && sample.softirq.is_none() && !is_irq_thread;
        let place = match sample.owner() {
            _ if is_interrupt || sample.shows(&[Sign::Tracer]) => return Place::Elsewhere,
            Some(owner) if owner.is_kernel => return self.of_kernel_thread(sample, owner),
            Some(owner) => self.of_call(sample, owner),
            None => Place::Unknown,
        };
        match place {
            Place::Storage(_) => place,
            Place::Unknown if sample.shows(&OF_STORAGE) => Place::some_storage(),
            // Whatever its call, a thread may have to swap, to reclaim or to fetch a page of its buffer.
            _ if sample.shows(&[Sign::Requests, Sign::Reclaim]) => Place::some_storage(),
            Place::Unknown if !sample.shows(&[Sign::Elsewhere]) => Place::Unknown,
            _ => Place::Elsewhere,
        }
    }
}
