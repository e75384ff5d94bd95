//! A `--point` can say all that the flags can, and nothing else.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use strum::VariantArray;

use super::*;
use crate::model::units::{GIB, show_cpus};
use crate::seeded::{config, jumble};

const WORDS: &[&str] =
    &[",", "=", "bs=", ",iodepth=", ",numjobs=", "io-cpus=", "rate_iops=", "rwmixread=", "buffered", "k", "+", "-"];

fn streams(spec: PointSpec) -> Result<Vec<Stream>> {
    Subjects { targets: Vec::new(), points: vec![spec] }.streams(&[Workload::default()])
}

prop_compose! {
    fn workloads()(
        (bs, iodepth, numjobs) in (1..=GIB, 1..=4096u32, 1..=1024u32),
        (rate_iops, fdatasync, rwmixread) in (1..=1_000_000_000u64, 1..1000u64, 0..=100u8),
        ioengine in select(EngineKind::VARIANTS),
        io_cpus in subsequence(Vec::from_iter(0..12), 1..6),
        [buffered, sqpoll, iopoll] in any::<[bool; 3]>(),
    ) -> Workload {
        let (rate, fdatasync, io_cpus) = (Some(RateLimit::RequestsPerS(rate_iops)), Some(fdatasync), Some(io_cpus));
        let access = Workload { rw: Rw::RandMix, rwmixread, fdatasync, buffered, sqpoll, iopoll, ..Workload::default() };
        Workload { bs, iodepth, numjobs, rate, ioengine, io_cpus, ..access }
    }
}

proptest! {
    #![proptest_config(config(500))]

    #[test]
    fn a_point_sets_every_key_in_any_order(
        workload in workloads(),
        target in "[a-z/=_.]{1,8}",
        order in Just(Vec::from_iter(0..13usize)).prop_shuffle(),
        dash in "[-_]",
        comma in " ?, ?",
    ) {
        let settings = [
            format!("target={target}"),
            format!("rw={}", workload.rw),
            format!("rwmixread={}", workload.rwmixread),
            format!("bs={}", workload.bs),
            format!("iodepth={}", workload.iodepth),
            format!("ioengine={}", workload.ioengine),
            format!("numjobs={}", workload.numjobs),
            format!("io{dash}cpus={}", show_cpus(workload.io_cpus.as_ref().unwrap()).replace(',', "+")),
            format!("rate{dash}iops={}", workload.rate_iops().unwrap()),
            format!("fdatasync={}", workload.fdatasync.unwrap()),
            (if workload.buffered { "buffered" } else { "buffered=no" }).to_owned(),
            format!("sqpoll={}", workload.sqpoll),
            format!("iopoll={}", u8::from(workload.iopoll)),
        ];
        let text = order.iter().map(|&at| settings[at].as_str()).collect::<Vec<_>>().join(&comma);
        let found = streams(parse_point(&text).unwrap()).unwrap();
        prop_assert_eq!(found, [Stream { target: Some(target.into()), workload }]);
    }

    #[test]
    fn any_text_is_refused_or_gives_what_the_flags_could(text in jumble(WORDS, 6)) {
        for Stream { workload, .. } in parse_point(&text).ok().and_then(|spec| streams(spec).ok()).unwrap_or_default() {
            prop_assert!((1..=GIB).contains(&workload.bs) && workload.rate_iops() != Some(0));
            prop_assert!((1..=4096).contains(&workload.iodepth) && (1..=1024).contains(&workload.numjobs));
            prop_assert!(workload.rw == Rw::RandMix || workload.rwmixread == Workload::default().rwmixread);
        }
    }
}
