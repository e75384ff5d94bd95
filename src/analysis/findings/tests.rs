use std::path::Path;

use strum::VariantArray;

use super::*;
use crate::analysis::compare;
use crate::analysis::watch::tests::record;
use crate::model::comparison::{Direction, Metric};
use crate::model::doings::Doing;
use crate::model::record::Record;
use crate::model::stacks::Stacks;
use crate::model::units::SECOND_NS;
use crate::model::watch::WatchRecord;
use crate::model::watch::summary::Method;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/findings");
const NEWEST: &str = "7.3";

fn read(path: &Path) -> Slice {
    serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

pub fn recorded(name: &str) -> Slice {
    read(&Path::new(FIXTURES).join(NEWEST).join(format!("{name}.json")))
}

fn watch_of(name: &str) -> Record {
    Record::Watch(WatchRecord { seen: recorded(name), ..record(Method::Traced, 1) }.into())
}

fn codes(seen: &Slice) -> Vec<Code> {
    of_slice(seen, true).iter().map(|finding| finding.code).collect()
}

/// Ten seconds of a record that has only stacks, each with its percentage of a CPU.
fn written(stacks: &[(&str, u64)]) -> Slice {
    let stacks = Stacks(stacks.iter().map(|&(stack, percent)| (stack.to_owned(), percent * SECOND_NS / 10)).collect());
    let total = crate::model::watch::cost::Cost::from_parts_s([stacks.0.values().sum::<u64>() as f64 / 1e9, 0.0, 0.0]);
    Slice { length_ns: 10 * SECOND_NS, period_ns: 2_500_000, stacks, total, ..Slice::default() }
}

/// A file is named for its cause, for its cause and `.cured`, or for a healthy load.
#[test]
fn recorded_faults_have_their_cause_first_and_cured_and_healthy_loads_have_not() {
    let mut wrong = Vec::new();
    let mut shown = vec![Code::SlowClock, Code::LockContention, Code::Iommu, Code::HotPath];
    let kernels = std::fs::read_dir(FIXTURES).unwrap();
    for path in kernels.flat_map(|kernel| std::fs::read_dir(kernel.unwrap().path()).unwrap()) {
        let path = path.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let found = codes(&read(&path));
        let is_right = match Code::VARIANTS.iter().find(|code| code.to_string() == name.trim_end_matches(".cured")) {
            Some(code) if name.ends_with(".cured") => !found.contains(code),
            Some(code) => {
                shown.push(*code);
                found.first() == Some(code)
            }
            None => name == "two_at_once" || found.iter().all(|&code| code == Code::HotPath),
        };
        wrong.extend((!is_right).then(|| format!("{}: {found:?}", path.display())));
    }
    assert_eq!(wrong, [""; 0]);
    assert_eq!(Vec::from_iter(Code::VARIANTS.iter().filter(|code| !shown.contains(code))), [&Code::HotPath; 0]);
}

#[test]
fn two_faults_have_their_own_cgroups_and_share_no_sample() {
    let seen = recorded("two_at_once");
    let found = of_slice(&seen, true);
    let mut owners = Vec::from_iter(found.iter().map(|finding| (finding.code, finding.cgroup.as_deref().unwrap())));
    owners.sort();
    assert_eq!(owners, [(Code::SmallCalls, "/iotoll-bench-logger"), (Code::MemoryLimit, "/iotoll-bench-tight")]);
    assert!(found[0].cores.value >= found[1].cores.value);
    assert!(found[0].cores.value + found[1].cores.value <= seen.total.cpu().sum() / seen.length_ns as f64);
    assert!(found[0].stacks.is_disjoint(&found[1].stacks));
}

#[test]
fn a_fault_that_costs_next_to_nothing_is_no_finding() {
    let seen = recorded("small_calls");
    assert_eq!(codes(&Slice { length_ns: 100 * seen.length_ns, ..seen }), []);
}

#[test]
fn many_cheap_owners_whose_names_were_forgotten_are_not_one_culprit() {
    let mut seen = recorded("small_calls");
    seen.rows.rename(|key| key.owner = Default::default());
    let mut named = Key::default();
    named.owner.cgroup = Some(crate::model::watch::rows::Cgroup::Path("/db".into()));
    seen.bill(named, &Default::default());
    assert!(!codes(&seen).contains(&Code::SmallCalls) && codes(&recorded("small_calls")).contains(&Code::SmallCalls));
}

#[test]
fn public_findings_name_no_program_and_no_file() {
    for (name, program) in [("small_calls", "dd"), ("frequent_syncs", "sqlite3"), ("security_hooks", "scanner")] {
        let [private, public] = [true, false].map(|is_private| of_slice(&recorded(name), is_private).remove(0));
        assert_eq!((public.code, public.cores), (private.code, private.cores));
        let [private, public] = [private, public].map(|finding| serde_json::to_string(&finding).unwrap());
        assert!(private.contains(program) && !public.contains(program) && !public.contains("/data"), "{public}");
    }
}

#[test]
fn a_servers_commits_are_no_finding_where_its_processes_are_hidden_either() {
    let mut seen = recorded("pgbench");
    seen.hide_programs_and_files();
    assert!(!codes(&seen).contains(&Code::FrequentSyncs));
}

#[test]
fn syncs_are_found_where_their_interrupts_cost_more_than_the_calls() {
    let seen = recorded("frequent_syncs");
    let all = part::Part::of(&seen.rows);
    let [calls, interrupts] = [Doing::Sync, Doing::Request].map(|doing| all.doing(&[doing]).share_of(&all));
    assert!(calls < 0.2 && interrupts > calls, "{calls} and {interrupts}");
    assert_eq!(codes(&seen), [Code::FrequentSyncs]);
}

#[test]
fn spinning_names_the_function_that_takes_the_lock() {
    let create = "app;__x64_sys_openat;path_openat";
    let spinning = format!("{create};down_write;rwsem_down_write_slowpath;rwsem_optimistic_spin;osq_lock");
    let working = format!("{create};ext4_create");
    let found = of_slice(&written(&[(&spinning, 700), (&working, 100)]), true);
    assert_eq!(
        Vec::from_iter(found.iter().map(|it| &it.message[..42])),
        ["app spins on a kernel lock in path_openat:"]
    );
    assert_eq!((found[0].code, found[0].cores.value), (Code::LockContention, 7.0));
    assert_eq!(Vec::from_iter(&found[0].stacks), [&spinning]);
    assert_eq!(codes(&written(&[(&spinning, 5), (&working, 100)])), [Code::HotPath]);
}

#[test]
fn a_slow_clock_is_named_by_the_function_that_reads_it() {
    let submit = "app;__x64_sys_pread64;vfs_read;blkdev_read_iter;submit_bio_wait;submit_bio_noacct_nocheck";
    let found = of_slice(&written(&[(&format!("{submit};ktime_get;read_hpet"), 20), (submit, 40)]), true);
    let facts = Vec::from_iter(found.iter().map(|it| (it.code, it.evidence["clock_source"].clone())));
    assert_eq!(facts, [(Code::SlowClock, Fact::Text("hpet".into()))]);
}

#[test]
fn the_iommus_lock_is_the_iommus() {
    let submit = "osd;__x64_sys_io_submit;blkdev_direct_IO;nvme_queue_rq";
    let mapping =
        format!("{submit};iommu_dma_map_sg;alloc_iova;_raw_spin_lock_irqsave;native_queued_spin_lock_slowpath");
    assert_eq!(codes(&written(&[(&mapping, 770), (submit, 230)])), [Code::Iommu]);
}

#[test]
fn a_large_cost_without_a_cause_names_its_call_and_function_and_no_cure() {
    let read = "cat;__x64_sys_read;ext4_file_read_iter;filemap_read";
    let found = of_slice(&written(&[(&format!("{read};copy_page_to_iter"), 50), (read, 10)]), true).remove(0);
    let facts = ["call", "function"].map(|name| found.evidence[name].clone());
    assert_eq!(facts, ["read", "copy_page_to_iter"].map(|text| Fact::Text(text.into())));
    assert_eq!((found.code, found.cure), (Code::HotPath, None));
}

#[test]
fn a_comparison_says_what_went_and_what_came() {
    let [broken, other] = ["small_calls", "memory_limit"].map(|name| [(String::new(), watch_of(name))]);
    let comparison = compare(&broken, &other, 0.08, None).unwrap();
    let changes = comparison.findings.unwrap();
    let codes = [changes.gone, changes.new, changes.kept].map(|all| Vec::from_iter(all.iter().map(|it| it.code)));
    assert_eq!(codes, [vec![Code::SmallCalls], vec![Code::MemoryLimit], vec![]]);
    let cost = comparison.points[0].cost().unwrap();
    assert_eq!((cost.metric, cost.direction), (Metric::UsPerAskedMib, Direction::Better));
}

#[test]
fn a_screen_and_a_flame_graph_show_a_finding() {
    let record = watch_of("two_at_once");
    let report = crate::analysis::analyse_any(&record, None);
    let text = anstream::adapter::strip_str(&crate::render::text(&report, &record, Default::default())).to_string();
    assert!(text.lines().count() <= 22 && text.lines().all(|line| line.chars().count() <= 80), "{text}");
    assert_eq!((text.matches("Why:").count(), text.matches("Cure:").count(), text.contains("Layers")), (2, 2, false));
    assert!(crate::render::flame::draw(&report).into_string().contains("finding: small_calls: "));
}

#[test]
fn a_setting_comes_with_a_command_that_tries_it_and_puts_it_back() {
    let seen = read(&Path::new(FIXTURES).join("6.12/io_scheduler.json"));
    let record = Record::Watch(WatchRecord { seen, ..record(Method::Traced, 1) }.into());
    let text = crate::render::text(&crate::analysis::analyse_any(&record, None), &record, Default::default());
    let words = shlex::split(&text[text.find("sudo iotoll sweep").expect(&text)..].replace("\\\n", "")).unwrap();
    let after = |flag| words[words.iter().rposition(|word| word == flag).unwrap() + 1].clone();
    let file = format!("/sys/block/{}/queue/scheduler", words[3].trim_start_matches("/dev/"));
    assert_eq!(["--setup", "--cleanup"].map(after), [format!("cured=echo none >{file}"), format!("echo bfq >{file}")]);
}

#[test]
fn the_manual_lists_every_cause_in_its_order() {
    let manual = include_str!("../../../docs/causes.md");
    let rows =
        manual.lines().skip_while(|line| !line.starts_with("| Code")).skip(2).take_while(|line| !line.is_empty());
    let listed = Vec::from_iter(rows.filter_map(|row| row.split('`').nth(1)));
    assert_eq!(listed, causes::ALL.map(|cause| cause.code.to_string()));
    assert!(Code::VARIANTS.iter().all(|&code| causes::ALL.iter().any(|cause| cause.code == code)));
}
