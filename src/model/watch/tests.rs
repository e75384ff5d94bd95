use strum::IntoEnumIterator;

use super::Slice;
use super::cost::{Amount, Cost};
use super::rows::{By, Cgroup, Key, Mount, Object, Owner, top};

fn key(program: &str, pid: i32, cgroup: &str, file: &str) -> Key {
    let owner = Owner {
        cgroup: Some(if cgroup.is_empty() { Cgroup::Unowned } else { Cgroup::Path(cgroup.into()) }),
        program: Some(program.into()),
        pid: Some(pid),
        thread: Some(program.into()),
    };
    let mount = Some(Mount { path: "/".into(), fs_type: "ext4".into(), volume: None });
    Key { owner, object: Object { disk: Some("sda".into()), mount, file: Some(file.into()) }, ..Key::default() }
}

fn own(ns: f64) -> Cost {
    Cost { own: Amount::exact(ns), ..Cost::default() }
}

fn most_expensive(seen: &Slice, by: By) -> (Key, f64) {
    let (name, cost) = top(seen.rows.grouped(|key| by.name(key)), 1).remove(0);
    (name, cost.own.sum())
}

#[test]
fn however_owners_come_and_go_each_table_adds_up_and_keeps_its_largest_row_whole() {
    for (seed, cgroups) in [(1, 148_000), (2, 3000), (3, 50)] {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut all, mut billed_ns) = (Slice::default(), 0.0);
        let db = key("db", 1, "/db", "/data/table");
        for second in 0..cgroups / 1000 + 1 {
            let mut slice = Slice::default();
            for job in second * 1000..cgroups.min(second * 1000 + 1000) {
                let cgroup = if rng.u8(..10) == 0 { String::new() } else { format!("/job{job}") };
                let file = format!("/tmp/{}/{job}", rng.u8(..));
                let ns = f64::from(rng.u16(..1000));
                slice.bill(key(&format!("job{}", rng.u16(..500)), job + 2, &cgroup, &file), &own(ns));
                billed_ns += ns;
            }
            slice.bill(db.clone(), &own(1e6));
            billed_ns += 1e6;
            all.add(&slice);
        }
        assert_eq!(all.total.own.sum(), billed_ns);
        assert_eq!(all.rows.iter().map(|(_, cost)| cost).sum::<Cost>(), all.total);
        assert!(all.rows.iter().count() <= 2000);
        for by in By::iter() {
            let named: Cost = all.rows.grouped(|key| by.name(key)).values().sum();
            assert!(named.own.sum() <= all.whole(by).own.sum(), "{by:?}");
        }
        let db_ns = f64::from(cgroups / 1000 + 1) * 1e6;
        for by in [By::File, By::Process, By::Thread, By::Program, By::Cgroup] {
            assert_eq!(most_expensive(&all, by), (by.name(&db).unwrap(), db_ns), "{by:?}");
        }
        assert_eq!(most_expensive(&all, By::Disk).1, billed_ns);
    }
}

#[test]
fn a_directory_stands_for_many_cheap_files_and_their_process_keeps_their_cost() {
    let mut seen = Slice::default();
    for file in 0..5000 {
        seen.bill(key("tar", 7, "/", &format!("/srv/tree/{}/{file}", file % 1000)), &own(1.0));
    }
    seen.bill(key("log", 8, "/", "/var/log/app.log"), &own(2.0));
    assert_eq!(seen.rows.bound(By::File, 10), 0);
    let files = top(seen.rows.grouped(|key| key.object.file.clone()), 10);
    let files = Vec::from_iter(files.iter().map(|(path, cost)| (&**path, cost.own.sum())));
    assert_eq!(files, [("/srv/tree/", 5000.0), ("/var/log/app.log", 2.0)]);
    assert_eq!(most_expensive(&seen, By::Process).1, 5000.0);
}
