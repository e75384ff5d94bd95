//! Names that tell workloads apart.

use super::shape::RateLimit;
use super::units::{show_cpus, show_size};
use super::workload::Workload;

fn flag(on: bool, name: &str) -> String {
    if on { name.to_owned() } else { String::new() }
}

/// Each workload in the words that set it apart from the others. One that nothing sets apart gets none.
pub fn distinctions(workloads: &[&Workload]) -> Vec<String> {
    let aspects: [fn(&Workload) -> String; 14] = [
        |w| w.setup.clone().unwrap_or_default(),
        |w| w.target.clone(),
        |w| w.rw.to_string(),
        |w| flag(w.rw.is_mixed(), &format!("{}%", w.rwmixread)),
        |w| show_size(w.bs),
        |w| w.ioengine.to_string(),
        |w| flag(w.sqpoll, "sqpoll"),
        |w| flag(w.iopoll, "iopoll"),
        |w| format!("depth {}", w.iodepth),
        |w| format!("jobs {}", w.numjobs),
        |w| w.io_cpus.as_deref().map_or(String::new(), |cpus| format!("CPU {}", show_cpus(cpus))),
        |w| if let Some(RateLimit::RequestsPerS(rate)) = w.rate { format!("{rate} IOPS") } else { String::new() },
        |w| w.fdatasync.map_or(String::new(), |writes| format!("sync {writes}")),
        |w| flag(w.buffered, "buffered"),
    ];
    let varying: Vec<_> =
        aspects.iter().filter(|aspect| workloads.iter().any(|w| aspect(w) != aspect(workloads[0]))).collect();
    let words =
        |workload| varying.iter().map(|aspect| aspect(workload)).filter(|word| !word.is_empty()).collect::<Vec<_>>();
    workloads.iter().map(|workload| words(workload).join(" ")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_varies_is_named() {
        let (plain, deep) =
            (Workload::default(), Workload { bs: 512, iodepth: 8, buffered: true, ..Workload::default() });
        assert_eq!(distinctions(&[&plain, &deep]), ["1 MiB depth 1", "512 B depth 8 buffered"]);
        assert_eq!(distinctions(&[&deep]), [""]);
    }
}
