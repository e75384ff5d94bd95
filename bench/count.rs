//! A plain counting program, which shares no code with iotoll's hogs.
//!
//! `count SECONDS [SHARE]` counts for that long, during that share of every 10 ms. It prints its count per second.

use std::hint::black_box;
use std::time::{Duration, Instant};

fn main() {
    let mut numbers = std::env::args().skip(1).map(|word| word.parse::<f64>().expect("a number"));
    let length = Duration::from_secs_f64(numbers.next().expect("usage: count SECONDS [SHARE]"));
    let share = numbers.next().unwrap_or(1.0);
    let cycle = Duration::from_millis(10);
    let (start, mut count, mut state) = (Instant::now(), 0u64, 1u64);
    while start.elapsed() < length {
        let cycle_start = Instant::now();
        while cycle_start.elapsed() < cycle.mul_f64(share) {
            state = black_box((0..10_000).fold(state, |x, step| x.wrapping_mul(x) ^ step));
            count += 1;
        }
        std::thread::sleep(cycle.saturating_sub(cycle_start.elapsed()));
    }
    println!("{}", count as f64 / start.elapsed().as_secs_f64());
}
