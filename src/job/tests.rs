//! Job files as users write them.

use std::path::Path;

use proptest::prelude::*;

use super::*;
use crate::model::shape::{BlockSizes, Fresh, Stint};
use crate::model::workload::{EngineKind, Rw, Workload};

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
    let file = read(&Source { flags: Vec::new(), file: Some(directory.path().join(files[0].0)) }, overrides, &around);
    let file = file.map_err(|error| format!("{error:#}").replace(place, "@"))?;
    Ok(JobFile { facts: crate::model::job::JobFacts { file: None, ..file.facts }, ..file })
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
    let job = |job: &crate::model::job::PlannedJob| {
        let w = &job.workload;
        assert_eq!((w.ioengine, w.iodepth, w.buffered, w.size), (EngineKind::Libaio, 8, false, Some(8 << 20)));
        format!("{} {} {} {:?}", job.name, w.name(), w.numjobs, w.rate_iops())
    };
    let groups = Vec::from_iter(found.groups.iter().map(|group| Vec::from_iter(group.iter().map(job))));
    assert_eq!(
        groups,
        [vec!["a randread 4 KiB 1 None", "b randwrite 16 KiB 1 None"], vec!["a read 4 KiB 4 Some(4096)"]]
    );
    assert_eq!(file("[j]\nruntime=9").unwrap().facts.ignored, ["runtime"]);
}

#[test]
fn a_file_as_editors_save_it_reads_as_a_clean_one() {
    let utf_16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let windows = format!("\u{feff}{}", TWO_GROUPS.replace('\n', " \t\r\n"));
    let latin_1 = [b"; caf\xe9\n", TWO_GROUPS.trim_end().as_bytes()].concat();
    let typed = [
        TWO_GROUPS.replace('=', " = "),
        TWO_GROUPS.replace('\n', "\r"),
        TWO_GROUPS.replace("libaio", "LIBAIO").replace("randread", "RandRead"),
        TWO_GROUPS.replace("libaio", "\"libaio\"").replace("8m", "'8m'"),
    ];
    for bytes in [utf_16(&windows), windows.into_bytes(), latin_1].into_iter().chain(typed.map(String::into_bytes)) {
        assert_eq!(read_all(&[("a.fio", &bytes)], &overrides()), file(TWO_GROUPS));
        assert!(is_job_file(&bytes));
    }
    assert!(!is_job_file(b"[package]\nedition = 1\nversion = 2\n") && !is_job_file(&[7; 99]));
}

#[test]
fn rates_and_sizes_have_fios_meanings() {
    let mixed = workload("rw=randrw rwmixwrite=30 rate_iops=300 numjobs=2");
    assert_eq!((mixed.rate_iops(), mixed.rwmixread), (Some(1200), 50));
    assert_eq!(workload("rw=randrw rwmixwrite=30").rwmixread, 70);
    assert_eq!(workload("rate=1m bs=64k").rate_iops(), Some(16));
    let sizes = workload("rw=rw bs=4k,64k");
    assert_eq!((sizes.bs, sizes.sizes), (34 << 10, Some([4 << 10, 64 << 10].map(BlockSizes::fixed))));
    assert_eq!((workload("bssplit=4k/75:8k/25").bs, workload("bs=4kib").bs), (5120, 4000));
    assert_eq!(
        (workload("").rw, workload("").buffered, workload("ioengine=sync iodepth=9").iodepth),
        (Rw::Read, true, 1)
    );
}

#[test]
fn requests_are_submitted_singly_unless_the_file_asks_for_batches() {
    let batch = |options| workload(&format!("ioengine=libaio iodepth=8 {options}")).iodepth_batch;
    let asked = ["", "iodepth_batch_submit=4", "iodepth_batch=0", "iodepth_batch=8", "iodepth=1"];
    assert_eq!(asked.map(batch), [Some(1), Some(4), None, None, None]);
}

#[test]
fn only_a_job_that_reads_gets_a_file_that_exists() {
    let is_existing = |options: &str| {
        matches!(file(&format!("[j]\n{options}")).unwrap().groups[0][0].first_file(), JobTarget::Existing(_))
    };
    assert!(is_existing("filename=@/data") && is_existing("directory=@\nfilename=data\nrw=randread"));
    for rw in ["write", "randwrite", "rw", "randrw\nrwmixread=100"] {
        assert!(!is_existing(&format!("filename=@/data\nrw={rw}")), "{rw}");
    }
    assert!(file("[j]\nfilename=@/gone").unwrap().facts.notes[0].ends_with("since it does not exist."));
}

fn jobs(text: &str) -> Vec<PlannedJob> {
    file(&format!("[global] bs=1k directory=@ {text}").replace(' ', "\n")).unwrap().groups.concat()
}

/// Each thread's files: their names and regions in KiB, their sizes if larger, and `!` for the user's own.
fn layout(text: &str) -> String {
    let show = |extent: &crate::model::job::Extent| {
        let (mark, path) = match &extent.file {
            JobTarget::Existing(path) => ("!", path),
            JobTarget::Scratch { instead_of, .. } => ("", instead_of),
        };
        let name =
            PathBuf::from_iter(path.iter().skip_while(|part| !part.to_string_lossy().starts_with(".tmp")).skip(1));
        let [start, end, size] = [extent.region.start, extent.region.end, extent.file_bytes].map(|bytes| bytes >> 10);
        let size = if size > end { format!("/{size}") } else { String::new() };
        format!("{mark}{} {start}-{end}{size}", name.display())
    };
    let jobs = jobs(text);
    let threads = jobs.iter().flat_map(|job| &job.threads);
    Vec::from_iter(threads.map(|files| Vec::from_iter(files.iter().map(show)).join(", "))).join("; ")
}

/// What fio 3.33 does with these, as its system calls show. `data` exists, and has 8 KiB.
#[test]
fn files_have_fios_places_number_and_sizes() {
    let cases = [
        ("[j] size=8k nrfiles=2", "j.0.0 0-4, j.0.1 0-4"),
        ("[j] size=8k nrfiles=2 offset=2k", "j.0.0 2-6, j.0.1 2-6"),
        ("[j] filesize=4k size=16k nrfiles=2", "j.0.0 0-4, j.0.1 0-4"),
        ("[j] filesize=8k size=2k rw=randread", "j.0.0 0-8"),
        ("[j] filesize=8k size=2k", "j.0.0 0-2/8"),
        ("[j] filesize=8k offset=2k", "j.0.0 2-8"),
        ("[j] size=8k offset=50%", "j.0.0 0-8"),
        ("[j] size=8k offset_increment=8k numjobs=2", "j.0.0 0-8; j.1.0 8-16"),
        ("[j] size=8k numjobs=3 directory=@/a:@/b", "a/j.0.0 0-8; b/j.1.0 0-8; a/j.2.0 0-8"),
        ("[j] size=8k numjobs=2 directory=@/a:@/b filename=f", "a/f 0-8; a/f 0-8"),
        ("[j] size=8k filename=f:g nrfiles=5", "f 0-4, g 0-4"),
        ("[j] size=8k filename=/x/f", "x/f 0-8"),
        ("[j] size=8k numjobs=2 filename_format=x.$filenum", "x.0 0-8; x.0 0-8"),
        ("size=8k [j] [j] [k] filename=./j.0.0", "j.0.0 0-8; j.0.0 0-8; j.0.0 0-8"),
        ("[j] filename=data offset_increment=2k numjobs=2", "!data 0-8; !data 2-8"),
        ("[j] filename=data size=50% offset=25%", "!data 2-6"),
        ("[j] filename=data offset=30% offset_align=2k", "!data 4-8"),
        ("[j] filename=data filesize=4k", "!data 0-4"),
        ("[j] filename=data size=16k", "data 0-16"),
        ("[j] filename=data rw=write", "data 0-8"),
        ("[j] filename=data rw=write size=50%", "data 0-4"),
        ("filename=data [r] [w] rw=write [later] stonewall", "data 0-8; data 0-8; !data 0-8"),
        ("[j] opendir=@", "!data 0-8"),
    ];
    for (text, wanted) in cases {
        assert_eq!(layout(text), wanted, "{text}");
    }
    let sizes = BTreeSet::from_iter(jobs("[j] filesize=2k-4k nrfiles=99")[0].extents().map(|file| file.file_bytes));
    assert!(sizes.len() > 1 && sizes.is_subset(&[2048, 3072, 4096].into()), "{sizes:?}");
}

#[test]
fn a_new_file_is_written_first_only_where_fio_does_that() {
    use Fresh::*;
    let cases = [
        ("[j] rw=randwrite", Some(Preallocated), false),
        ("[j] rw=write fallocate=none", Some(Extended), false),
        ("[j] rw=write fallocate=truncate", Some(Sparse), false),
        ("[j] rw=write create_on_open=1", Some(Extended), false),
        ("[j] rw=write time_based", Some(Preallocated), true),
        ("[j] rw=write loops=2", Some(Preallocated), true),
        ("[j] rw=write loops=2 unlink_each_loop=1", Some(Extended), false),
        ("[j] rw=randwrite filename=f numjobs=2", Some(Preallocated), true),
        ("[j] rw=randwrite overwrite=1", None, false),
        ("[j] rw=randrw", None, false),
        ("[j] rw=write filename=data", None, false),
        ("filename=f [r] [w] rw=write", None, false),
        ("rw=write [j] [j] stonewall", None, false),
        ("rw=write unlink=1 [j] [j] stonewall", Some(Preallocated), false),
    ];
    for (text, fresh, is_once) in cases {
        let last = jobs(&format!("size=8k {text}")).pop().unwrap().workload;
        assert_eq!((last.fresh, last.fresh_once), (fresh, is_once), "{text}");
    }
}

#[test]
fn lengths_count_among_jobs_that_do_not_start_and_end_together() {
    let stints = |text| Vec::from_iter(jobs(text).iter().map(|job| job.workload.stint.as_ref().map(Stint::to_string)));
    assert_eq!(stints("time_based runtime=8 [a] [b] [alone] stonewall runtime=1"), [None, None, None]);
    assert_eq!(
        stints(
            "size=8k [a] time_based runtime=1 startdelay=2-4 [b] runtime=8 loops=2 [c] number_ios=3 [d] io_size=50%"
        ),
        ["for 1s after 3s", "for 8s or 16 KiB", "for 3 KiB", "for 4 KiB"].map(|words| Some(words.to_owned()))
    );
    assert!(file("[a]\nruntime=1\n[b]\nruntime=8").unwrap().facts.ignored.is_empty());
}

#[test]
fn a_ring_registers_only_what_the_job_asks_for() {
    let registered = |options| {
        let found = workload(&format!("ioengine=io_uring {options}"));
        [!found.unregistered_buffers, !found.unregistered_files]
    };
    let wanted = [[false, false], [true, false], [false, true], [false, true]];
    assert_eq!(["", "fixedbufs", "registerfiles=1", "sqthread_poll"].map(registered), wanted);
}

#[test]
fn the_flags_go_over_the_file() {
    let asked =
        Overrides { size: Some(1 << 20), sections: vec!["b".into()], directory: Some("/d".into()), ..overrides() };
    let found = read_all(&[("a.fio", b"[a]\nverify=md5\n[b]\nfilesize=1t\ndirectory=/gone")], &asked).unwrap();
    let job = &found.groups[0][0];
    assert_eq!(
        (found.groups[0].len(), job.workload.size, job.first_file().path()),
        (1, Some(1 << 20), Path::new("/d"))
    );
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
        assert!(is_told || ["name", "directory", "filename", "filename_format"].contains(&name), "{name}: {outcome:?}");
    }
}

fn line() -> impl Strategy<Value = String> {
    const VALUES: &str = "0 1 2 100 4k 4k,0 ,1 1m-4k 4k/50:8k/ 50% 100% 9007199254740991 8191t (2^62) 1g randrw write rw io_uring \
        libaio zipf:0.01 pareto:0.99 zoned:100/0:/ poisson @/data @/a:@/b /dev/zero ${DEPTH} $ncpus*9 1h";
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
            for extent in job.extents() {
                prop_assert!(extent.region.start + w.largest_bs() <= extent.region.end && extent.region.end <= extent.file_bytes);
                prop_assert!(!w.rw.writes() || matches!(extent.file, JobTarget::Scratch { .. }), "{:?}", job);
            }
        }
    }

    #[test]
    fn damaged_bytes_cause_no_panic(edits in proptest::collection::vec((0..TWO_GROUPS.len(), any::<u8>()), 1..6)) {
        let mut bytes = TWO_GROUPS.as_bytes().to_vec();
        edits.into_iter().for_each(|(at, byte)| bytes[at] = byte);
        prop_assert!(read_all(&[("a.fio", &bytes)], &overrides()).err().is_none_or(|message| message.contains("@/a.fio")));
    }
}
