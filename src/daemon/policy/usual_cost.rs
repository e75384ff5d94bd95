//! What I/O usually costs on this machine, and so how much more is a spike.

/// A spike is at least so many cores, and this share, above the usual cost.
const LEAST_RISE_CORES: f64 = 0.1;
const LEAST_RISE_SHARE: f64 = 0.5;
/// It is also so many times the usual rise, so that bursts which come all the time are none.
const LEAST_RISES: f64 = 3.0;
/// Nothing is usual until so many seconds have been seen.
const FEWEST_S: u32 = 5;
/// The cost, and its rises, are remembered for about so long.
const COST_MEMORY_S: u32 = 600;
const RISE_MEMORY_S: f64 = 1800.0;

/// It is told the cost of each second, in cores.
#[derive(Default)]
pub struct UsualCost {
    pub cores: f64,
    seconds: u32,
    mean_square_rise: f64,
}

impl UsualCost {
    /// The cost from which a second is in a spike.
    pub fn limit(&self) -> Option<f64> {
        let rise = LEAST_RISE_CORES.max(LEAST_RISE_SHARE * self.cores).max(LEAST_RISES * self.mean_square_rise.sqrt());
        (self.seconds >= FEWEST_S).then_some(self.cores + rise)
    }

    /// A second that says how far the cost strays, and not what is usual.
    pub fn note_rise(&mut self, cores: f64) {
        let rise = (cores - self.cores).max(0.0);
        self.mean_square_rise += (rise * rise - self.mean_square_rise) / RISE_MEMORY_S;
    }

    pub fn note_usual(&mut self, cores: f64) {
        self.seconds = (self.seconds + 1).min(COST_MEMORY_S);
        self.cores += (cores - self.cores) / f64::from(self.seconds);
        self.note_rise(cores);
    }
}
