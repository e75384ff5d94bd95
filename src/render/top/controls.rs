//! What the user has chosen with the keys.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Subject {
    #[default]
    Owners,
    Interrupts,
    Disks,
}

/// How a table is sorted and scrolled.
#[derive(Clone, Copy, Debug, Default)]
pub struct Order {
    /// Columns to the right of the table's usual one.
    pub steps: isize,
    pub inverted: bool,
    pub first_row: usize,
}

#[derive(Debug, Default)]
pub struct Controls {
    pub paused: bool,
    pub help: bool,
    pub message: String,
    pub(super) selected: Subject,
    orders: [Order; 3],
}

impl Controls {
    pub(super) fn order(&mut self, subject: Subject) -> &mut Order {
        &mut self.orders[subject as usize]
    }

    pub fn select_table(&mut self, step: isize) {
        let all = [Subject::Owners, Subject::Interrupts, Subject::Disks];
        self.selected = all[(self.selected as isize + step).rem_euclid(3) as usize];
    }

    pub fn select_column(&mut self, step: isize) {
        let order = self.order(self.selected);
        *order = Order { steps: order.steps + step, ..Order::default() };
    }

    pub fn invert(&mut self) {
        let order = self.order(self.selected);
        (order.inverted, order.first_row) = (!order.inverted, 0);
    }

    pub fn scroll(&mut self, rows: isize) {
        let order = self.order(self.selected);
        order.first_row = order.first_row.saturating_add_signed(rows);
    }
}
