//! Job files as users write them.

use proptest::prelude::*;

use super::*;
use crate::model::{BlockSizes, EngineKind, Fresh, Rw, Workload};

fn overrides() -> Overrides {
    Overrides { directory: None, size: None, sections: Vec::new(), hog: HogKind::Count, is_dry_run: true }
}

/// Of the first of `files`, in a directory of their own. `@` in a text or a message stands for that.
fn read_all(files: &[(&str, &[u8])], overrides: &Overrides) -> Result<JobFile, String> {
    let directory = tempfile::tempdir().unwrap();
    let place = directory.path().to_str().unwrap();
    for (name, bytes) in files {
        let bytes = bytes.split(|&byte| byte == b'@').collect::<Vec<_>>().join(place.as_bytes());
        std::fs::write(directory.path().join(name), bytes).unwrap();
    }
    let variable = |name: &str| (name == "DEPTH").then(|| "8".to_owned());
    let around = Surroundings { memory_bytes: 1 << 30, cpus: 4, page_bytes: 4096, variable: &variable };
    let file = read(&Source::File(directory.path().join(files[0].0)), overrides, &around);
    let file = file.map_err(|error| format!("{error:#}").replace(place, "@"))?;
    Ok(JobFile { facts: crate::model::JobFacts { file: None, ..file.facts }, ..file })
}

fn file(text: &str) -> Result<JobFile, String> {
    read_all(&[("a.fio", text.as_bytes()), ("data", &[1; 8192])], &overrides())
}

fn workload(options: &str) -> Workload {
    file(&format!("[j]\n{}", options.replace(' ', "\n"))).unwrap().groups.remove(0).remove(0).workload
}

const TWO_GROUPS: &str = "; a comment\n[global]\nioengine=libaio\niodepth=${DEPTH} # more\ndirect=1\nsize=8m\nruntime=9\n\n\
    [a]\nreadwrite=randread\n[b]\nrw=randwrite\nblocksize=16k\n[global]\nnumjobs=$ncpus\n[a]\nstonewall\nrate_iops=1k\n";

#[test]
fn globals_reach_later_jobs_and_stonewall_belongs_to_the_job_that_waits() {
    let found = file(TWO_GROUPS).unwrap();
    let job = |job: &crate::model::PlannedJob| {
        let w = &job.workload;
        assert_eq!((w.ioengine, w.iodepth, w.buffered, w.size), (EngineKind::Libaio, 8, false, Some(8 << 20)));
        format!("{} {} {} {:?}", job.name, w.name(), w.numjobs, w.rate_iops)
    };
    let groups = Vec::from_iter(found.groups.iter().map(|group| Vec::from_iter(group.iter().map(job))));
    assert_eq!(
        groups,
        [vec!["a randread 4 KiB 1 None", "b randwrite 16 KiB 1 None"], vec!["a read 4 KiB 4 Some(4096)"]]
    );
    assert_eq!(found.facts.ignored, ["runtime"]);
}

#[test]
fn a_file_as_editors_save_it_reads_as_a_clean_one() {
    let utf_16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let windows = format!("\u{feff}{}", TWO_GROUPS.replace('\n', " \t\r\n"));
    let latin_1 = [b"; caf\xe9\n", TWO_GROUPS.trim_end().as_bytes()].concat();
    for bytes in [windows.clone().into_bytes(), utf_16(&windows), latin_1, TWO_GROUPS.replace('=', " = ").into_bytes()]
    {
        assert_eq!(read_all(&[("a.fio", &bytes)], &overrides()), file(TWO_GROUPS));
        assert!(is_job_file(&bytes));
    }
    assert!(!is_job_file(b"[package]\nedition = 1\nversion = 2\n") && !is_job_file(&[7; 99]));
}

#[test]
fn rates_and_sizes_have_fios_meanings() {
    let mixed = workload("rw=randrw rwmixwrite=30 rate_iops=300 numjobs=2");
    assert_eq!((mixed.rate_iops, mixed.rwmixread), (Some(1200), 50));
    assert_eq!(workload("rw=randrw rwmixwrite=30").rwmixread, 70);
    assert_eq!(workload("rate=1m bs=64k").rate_iops, Some(16));
    let sizes = workload("rw=rw bs=4k,64k");
    assert_eq!((sizes.bs, sizes.shape.sizes), (34 << 10, Some([4 << 10, 64 << 10].map(BlockSizes::fixed))));
    assert_eq!((workload("bssplit=4k/75:8k/25").bs, workload("bs=4kib").bs), (5120, 4000));
    assert_eq!(
        [workload("rw=write").shape.fresh, workload("rw=write overwrite=1").shape.fresh],
        [Some(Fresh::Extended), None]
    );
    assert_eq!(
        (workload("").rw, workload("").buffered, workload("ioengine=sync iodepth=9").iodepth),
        (Rw::Read, true, 1)
    );
}

#[test]
fn requests_are_submitted_singly_unless_the_file_asks_for_batches() {
    let batch = |options| workload(&format!("ioengine=libaio iodepth=8 {options}")).shape.iodepth_batch;
    let asked = ["", "iodepth_batch_submit=4", "iodepth_batch=0", "iodepth_batch=8", "iodepth=1"];
    assert_eq!(asked.map(batch), [Some(1), Some(4), None, None, None]);
}

#[test]
fn only_a_job_that_reads_gets_a_file_that_exists() {
    let is_existing =
        |options: &str| matches!(file(&format!("[j]\n{options}")).unwrap().groups[0][0].file, JobTarget::Existing(_));
    assert!(is_existing("filename=@/data") && is_existing("directory=@\nfilename=data\nrw=randread"));
    for rw in ["write", "randwrite", "rw", "randrw\nrwmixread=100"] {
        assert!(!is_existing(&format!("filename=@/data\nrw={rw}")), "{rw}");
    }
    assert!(file("[j]\nfilename=@/gone").unwrap().facts.notes[0].ends_with("since it does not exist."));
}

#[test]
fn the_flags_go_over_the_file() {
    let asked =
        Overrides { size: Some(1 << 20), sections: vec!["b".into()], directory: Some("/d".into()), ..overrides() };
    let found = read_all(&[("a.fio", b"[a]\nverify=md5\n[b]\nfilesize=1t\ndirectory=/gone")], &asked).unwrap();
    let job = &found.groups[0][0];
    assert_eq!((found.groups[0].len(), job.workload.size, job.file.path()), (1, Some(1 << 20), Some(Path::new("/d"))));
}

#[test]
fn a_refusal_has_its_file_its_line_and_its_reason() {
    let cases = [
        ("[j]\n\nverify=crc32c", "@/a.fio:3: verify=crc32c: iotoll does not verify"),
        ("[global]\nexec_prerun=rm x\n[j]", "@/a.fio:2: exec_prerun=rm x: iotoll runs no command"),
        ("[j]\nrw=randtrim", "@/a.fio:2: rw=randtrim: iotoll never trims"),
        ("[j]\nhostname=h\nioengine=net", "@/a.fio:3: ioengine=net: iotoll knows no such engine"),
        ("[j]\nfilename=/dev/gone\nrw=write", "@/a.fio:2: filename=/dev/gone: iotoll never writes to a device"),
        ("[j]\niodpeth=4", "@/a.fio:2: iodpeth=4: there is no such option; the nearest is iodepth"),
        ("[j]\nsize=1.5g", "@/a.fio:2: size=1.5g: fio's numbers are whole"),
        ("[j]\nsize=${GONE}", "@/a.fio:2: size=${GONE}: its environment variable is not set"),
        ("[j]\ninclude a.fio", "@/a.fio:2: cannot include a.fio: the includes form a cycle"),
        ("[a]\nnumjobs=4096\n[b]", "@/a.fio:3: that makes more than 4096 jobs"),
        ("bs=4k", "@/a.fio:1: expected a section"),
        ("[global]", "@/a.fio has no job"),
        (
            &format!("[j]\n{}", ";".repeat(1 << 20)),
            "cannot read @/a.fio: a job file, with what it includes, can be at most 1 MiB",
        ),
    ];
    for (text, start) in cases {
        let message = file(text).unwrap_err();
        assert!(message.starts_with(start), "{message}");
    }
    let included = read_all(&[("a.fio", b"[j]\ninclude b"), ("b", b"\nbs=0")], &overrides());
    assert!(included.unwrap_err().starts_with("@/b:2: bs=0: "));
}

#[test]
fn no_option_is_dropped_in_silence() {
    for name in options::names() {
        let outcome = file(&format!("[j]\n{name}=?:?"));
        let is_listed = |file: &JobFile| {
            file.facts.ignored.contains(&name.to_owned())
                || file.facts.approximated.iter().any(|own| own.option == name)
        };
        // An option that is honoured has its value read, and any text is a name.
        let is_told = outcome.as_ref().map_or_else(|message| message.contains(&format!(":2: {name}=")), is_listed);
        assert!(is_told || ["name", "filename"].contains(&name), "{name}: {outcome:?}");
    }
}

fn line() -> impl Strategy<Value = String> {
    const VALUES: &str = "0 1 2 100 4k 4k,0 ,1 1m-4k 4k/50:8k/ 50% 100% 9007199254740991 8191t (2^62) 1g randrw write rw io_uring \
        libaio zipf:0.01 pareto:0.99 zoned:100/0:/ poisson @/data /dev/zero ${DEPTH} $ncpus*9 1h";
    let honoured = options::names().filter(|name| options::find(name).unwrap().fate("?") == options::Fate::Honoured);
    let (name, value) = (Vec::from_iter(honoured), Vec::from_iter(VALUES.split_whitespace()));
    let setting = (proptest::sample::select(name), proptest::sample::select(value));
    prop_oneof![20 => setting.prop_map(|(name, value)| format!("{name}={value}")), 1 => "\\[(global|j)\\]|include data|\\PC{0,9}"]
}

proptest! {
    #![proptest_config(crate::seeded::config(300))]

    /// Lines that are refused are taken out, so that the rest is translated.
    #[test]
    fn any_file_gives_sound_workloads_or_a_line(mut lines in proptest::collection::vec(line(), 0..25)) {
        lines.insert(0, "[j]".to_owned());
        while let Err(message) = file(&lines.join("\n")) {
            let Some(at) = message.strip_prefix("@/a.fio:").and_then(|rest| rest.split(':').next()?.parse::<usize>().ok()) else {
                prop_assert!(message.starts_with("@/data:1: "), "{}", message);
                return Ok(());
            };
            if at == 1 {
                return Ok(());
            }
            lines.remove(at - 1);
        }
        for job in file(&lines.join("\n")).unwrap().groups.concat() {
            let w = &job.workload;
            prop_assert!(w.bs > 0 && w.size.is_none_or(|size| size >= w.largest_bs()) && (0.0..=1.0).contains(&w.read_share()));
            prop_assert!(!w.rw.writes() || matches!(job.file, JobTarget::Scratch { .. }), "{:?}", job);
        }
    }

    #[test]
    fn damaged_bytes_cause_no_panic(edits in proptest::collection::vec((0..TWO_GROUPS.len(), any::<u8>()), 1..6)) {
        let mut bytes = TWO_GROUPS.as_bytes().to_vec();
        edits.into_iter().for_each(|(at, byte)| bytes[at] = byte);
        prop_assert!(read_all(&[("a.fio", &bytes)], &overrides()).err().is_none_or(|message| message.contains("@/a.fio")));
    }
}
