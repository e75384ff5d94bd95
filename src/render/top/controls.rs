//! What the user has chosen with the keys.

use crate::model::watch::rows::By;
use crate::model::watch::summary::{Label, Watch};

const GROUPINGS: [By; 6] = [By::Process, By::Program, By::Thread, By::Cgroup, By::File, By::Mount];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Subject {
    #[default]
    Owners,
    Interrupts,
    Disks,
    /// These two are of an owner that was opened.
    Files,
    Threads,
}

/// A row of the owners' table that was opened.
#[derive(Debug)]
pub struct Opened {
    pub by: By,
    pub label: Label,
    /// Its part of what the screen shows. Whoever draws keeps this up.
    pub watch: Option<Watch>,
}

/// How a table is sorted and scrolled.
#[derive(Clone, Copy, Debug, Default)]
pub struct Order {
    /// Columns to the right of the table's usual one.
    pub steps: isize,
    pub inverted: bool,
    pub first_row: usize,
    pub cursor: usize,
}

#[derive(Debug, Default)]
pub struct Controls {
    pub paused: bool,
    pub help: bool,
    pub message: String,
    pub(super) selected: Subject,
    orders: [Order; 5],
    grouping: usize,
    /// The owners' table has only the rows that hold this text.
    pub filter: String,
    /// Keys then go into the filter.
    pub is_typing: bool,
    /// The row that was last drawn under the cursor.
    pub(super) pointed: Option<(By, Label)>,
    pub opened: Option<Opened>,
}

impl Controls {
    pub(super) fn order(&mut self, subject: Subject) -> &mut Order {
        &mut self.orders[subject as usize]
    }

    pub(super) fn grouping(&self) -> By {
        GROUPINGS[self.grouping]
    }

    fn show_owners(&mut self) {
        self.opened = None;
        self.selected = Subject::Owners;
    }

    pub fn regroup(&mut self) {
        self.show_owners();
        self.grouping = (self.grouping + 1) % GROUPINGS.len();
        self.pointed = None;
        *self.order(Subject::Owners) = Order::default();
    }

    pub fn start_typing(&mut self) {
        self.show_owners();
        self.filter.clear();
        self.is_typing = true;
    }

    /// Opens the row under the cursor, or closes the one that is open.
    pub fn open(&mut self) {
        if self.opened.is_some() {
            self.show_owners();
        } else if let Some((by, label)) = self.pointed.clone() {
            self.opened = Some(Opened { by, label, watch: None });
            self.selected = Subject::Files;
        }
    }

    /// Closes what is open, or else clears the filter.
    pub fn go_back(&mut self) {
        if self.opened.is_none() {
            self.filter.clear();
        }
        self.is_typing = false;
        self.show_owners();
    }

    pub fn select_table(&mut self, step: isize) {
        let all: &[Subject] = match self.opened {
            Some(_) => &[Subject::Files, Subject::Threads],
            None => &[Subject::Owners, Subject::Interrupts, Subject::Disks],
        };
        let place = all.iter().position(|&subject| subject == self.selected).unwrap_or(0);
        self.selected = all[(place as isize + step).rem_euclid(all.len() as isize) as usize];
    }

    pub fn select_column(&mut self, step: isize) {
        let order = self.order(self.selected);
        *order = Order { steps: order.steps + step, ..Order::default() };
    }

    pub fn invert(&mut self) {
        let order = self.order(self.selected);
        *order = Order { steps: order.steps, inverted: !order.inverted, ..Order::default() };
    }

    pub fn scroll(&mut self, rows: isize) {
        let has_cursor = self.selected == Subject::Owners;
        let order = self.order(self.selected);
        let row = if has_cursor { &mut order.cursor } else { &mut order.first_row };
        *row = row.saturating_add_signed(rows);
    }
}
