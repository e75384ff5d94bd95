//! A plain counting program, which shares no code with iotoll's hogs.
//!
//! `count SECONDS [SHARE]` counts for that long, during that share of every 10 ms. It prints its count per second.
//! `count SECONDS timers` only causes timer interrupts, about 16,000 a second.
//! `count SECONDS windows` prints what every other window of 200 ms lost against the one before, in time and in count.
//! `count SECONDS MICROS /sys/block/DISK/stat` burns that many µs for each read that the disk completes.

use std::hint::black_box;
use std::time::{Duration, Instant};

use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};

/// Nobody waits for these timers, so each is an interrupt and nothing more.
fn set_timers(length: Duration) {
    let create = |_| rustix::time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::empty()).expect("a timer");
    let (timers, start): (Vec<_>, _) = ((0..200).map(create).collect(), Instant::now());
    while start.elapsed() < length {
        for (step, timer) in (20..).zip(&timers) {
            let once = Itimerspec {
                it_interval: Timespec::default(),
                it_value: Timespec { tv_sec: 0, tv_nsec: step * 50_000 },
            };
            rustix::time::timerfd_settime(timer, TimerfdTimerFlags::empty(), &once).expect("a set timer");
        }
        std::thread::sleep(Duration::from_millis(12));
    }
}

/// Interrupts and steal that fall in the burning would have been paid anyway, so they do not count towards it.
fn burn(mut left: Duration) {
    let mut last = Instant::now();
    while !left.is_zero() {
        let now = Instant::now();
        if now - last < Duration::from_micros(1) {
            left = left.saturating_sub(now - last);
        }
        last = now;
    }
}

fn tax_reads(length: Duration, each: Duration, stat: &str) {
    let reads = || -> Option<u32> { std::fs::read_to_string(stat).ok()?.split_whitespace().next()?.parse().ok() };
    let (start, mut paid) = (Instant::now(), reads().expect("a disk's counters"));
    while start.elapsed() < length {
        std::thread::sleep(Duration::from_millis(5));
        let done = reads().unwrap_or(paid);
        burn(each * (done - paid));
        paid = done;
    }
}

/// The share of `length` outside gaps of over 1 µs, and the count.
fn window(length: Duration) -> [f64; 2] {
    let (start, mut running, mut count) = (Instant::now(), Duration::ZERO, 0.0);
    let mut last = start;
    while last - start < length {
        let step = last.elapsed();
        running += if step < Duration::from_micros(1) { step } else { Duration::ZERO };
        (last, count) = (last + step, count + 1.0);
    }
    [running.as_secs_f64(), count].map(|amount| amount / (last - start).as_secs_f64())
}

fn compare_windows(length: Duration) {
    let settled = || {
        window(Duration::from_millis(117));
        window(Duration::from_millis(200))
    };
    let pairs: Vec<_> = (0..length.as_millis() / 634).map(|_| (settled(), settled())).collect();
    let lost = |at: usize| pairs.iter().map(|(a, b)| 1.0 - b[at] / a[at]).sum::<f64>() / pairs.len() as f64;
    println!("{} {}", lost(0), lost(1));
}

fn main() {
    let mut numbers = std::env::args().skip(1).map_while(|word| word.parse::<f64>().ok());
    let length = Duration::from_secs_f64(numbers.next().expect("usage: count SECONDS [SHARE]"));
    if std::env::args().any(|word| word == "timers") {
        return set_timers(length);
    } else if std::env::args().any(|word| word == "windows") {
        return compare_windows(length);
    }
    let share = numbers.next().unwrap_or(1.0);
    if let Some(stat) = std::env::args().nth(3) {
        return tax_reads(length, Duration::from_secs_f64(share / 1e6), &stat);
    }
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
