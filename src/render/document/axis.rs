//! A chart's axis: where its ticks stand, and what they read.

/// Seconds between the ticks of a time axis. Beyond these, they are whole weeks.
const TIME_STEPS_S: [u32; 19] =
    [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400, 172_800];
const WEEK_S: f64 = 7.0 * 86_400.0;

/// How to label a tick.
type Label = fn(f64) -> String;

#[derive(Clone, Copy)]
pub enum Axis {
    /// It includes zero.
    Linear(Label),
    /// With its base.
    Logarithmic(f64, Label),
    /// Seconds from now, and so at most zero.
    Past,
}

/// An axis fitted to its values.
pub struct Scale {
    axis: Axis,
    /// As logarithms on a logarithmic axis.
    ticks: Vec<f64>,
}

/// Without the zeros that a round tick would end in.
pub fn tick(value: f64) -> String {
    ((value * 1e6).round() / 1e6 + 0.0).to_string()
}

/// In the largest unit that is exact for every tick.
fn time_ago(seconds: f64, step_s: f64) -> String {
    let units = [("d", 86_400.0), ("h", 3600.0), ("min", 60.0)];
    let (unit, size) = units.into_iter().find(|(_, size)| step_s % size == 0.0).unwrap_or(("s", 1.0));
    if seconds == 0.0 { "now".to_owned() } else { format!("{} {unit} ago", -seconds / size) }
}

impl Axis {
    fn place(self, value: f64) -> f64 {
        if let Self::Logarithmic(base, _) = self { value.log(base) } else { value }
    }

    /// The first round step that is at least `rough`.
    fn step(self, rough: f64) -> f64 {
        let decade = 10f64.powf(rough.log10().floor());
        let first = |steps: &[f64]| steps.iter().copied().find(|&step| step >= rough);
        match self {
            Self::Linear(_) => first(&[1.0, 2.0, 5.0, 10.0].map(|step| step * decade)).unwrap_or(rough),
            Self::Logarithmic(..) => rough.ceil(),
            Self::Past => first(&TIME_STEPS_S.map(f64::from)).unwrap_or((rough / WEEK_S).ceil() * WEEK_S),
        }
    }

    pub fn fit(self, values: impl Iterator<Item = f64>) -> Scale {
        let is_logarithmic = matches!(self, Self::Logarithmic(..));
        let placed = values.map(|value| self.place(value)).filter(|value| value.is_finite());
        let start = if is_logarithmic { (f64::MAX, f64::MIN) } else { (0.0, 0.0) };
        let (low, high) = match (self, placed.fold(start, |(low, high), value| (low.min(value), high.max(value)))) {
            (Self::Past, (low, _)) => (low.min(-1.0), 0.0),
            (_, (low, high)) if low < high => (low, high),
            (_, (low, high)) => (low.min(high.max(0.0)), low.min(high.max(0.0)) + 1.0),
        };
        let step = self.step((high - low) / 4.0);
        let first = if is_logarithmic { (low + 1e-9).floor() } else { (low / step).floor() * step };
        let steps = ((high - first) / step - 1e-9).ceil().clamp(1.0, 8.0) as u32;
        Scale { axis: self, ticks: (0..=steps).map(|index| first + f64::from(index) * step).collect() }
    }
}

impl Scale {
    fn share_of_placed(&self, placed: f64) -> f64 {
        let (low, high) = (self.ticks[0], self.ticks[self.ticks.len() - 1]);
        if placed > low { ((placed - low) / (high - low)).min(1.0) } else { 0.0 }
    }

    /// From 0 to 1. What lies outside, such as a negative bound on a logarithmic axis, goes to the edge.
    pub fn share(&self, value: f64) -> f64 {
        self.share_of_placed(self.axis.place(value))
    }

    /// Each with its share of the axis, and its label.
    pub fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        self.ticks.iter().map(|&tick| {
            let label = match self.axis {
                Axis::Linear(label) => label(tick),
                Axis::Logarithmic(base, label) => label(base.powf(tick)),
                Axis::Past => time_ago(tick, self.ticks[1] - self.ticks[0]),
            };
            (self.share_of_placed(tick), label)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(age_s: f64) -> String {
        Vec::from_iter(Axis::Past.fit([-age_s].into_iter()).ticks().map(|(_, label)| label)).join(", ")
    }

    #[test]
    fn the_past_is_marked_in_whole_units_up_to_now() {
        assert_eq!(labels(0.0), "1 s ago, now");
        assert_eq!(labels(24.0), "30 s ago, 20 s ago, 10 s ago, now");
        assert_eq!(labels(3600.0), "60 min ago, 45 min ago, 30 min ago, 15 min ago, now");
        assert_eq!(labels(WEEK_S), "8 d ago, 6 d ago, 4 d ago, 2 d ago, now");
        for labels in (0..200).map(|power| labels(1.1f64.powi(power))) {
            assert!(labels.ends_with(" ago, now") && !labels.contains(['.', '-']), "{labels}");
        }
    }
}
