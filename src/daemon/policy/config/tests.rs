use super::*;
use crate::model::units::{KIB, SECOND_NS};

fn with_flags(text: &str, flags: &str) -> Result<Settings, String> {
    let command = Flags::augment_args(Command::new("daemon").no_binary_name(true));
    let flags = Flags::from_arg_matches(&command.try_get_matches_from(flags.split_whitespace()).unwrap()).unwrap();
    Settings::parse(text, Path::new("/etc"))?.with(&flags, Path::new("/srv"))
}

fn settle(text: &str) -> Result<Settings, String> {
    with_flags(text, "")
}

#[test]
fn it_traces_unless_the_flags_or_else_the_file_say_no() {
    let cases = [
        ("", "", true),
        ("", "--no-trace", false),
        ("trace = false", "", false),
        ("trace = true", "--no-trace", false),
        ("trace = false", "--trace", true),
        ("", "--trace --no-trace", false),
    ];
    for (text, flags, traces) in cases {
        assert_eq!(with_flags(text, flags).unwrap().traces(), traces, "{text} {flags}");
    }
}

#[test]
fn a_stored_configuration_keeps_every_value() {
    let settings = settle(include_str!("../../../../tests/fixtures/daemon-v2-probed/iotoll.toml")).unwrap();
    assert_eq!(settings.listen.0.to_string(), "127.0.0.1:19847");
    assert_eq!(settings.state_dir, Some("/etc/state".into()));
    assert_eq!(settings.textfile(), Some(SaveTo { path: "/etc/iotoll.prom".into(), force: true }));
    assert_eq!(settings.history_size.0, 8 << 20);
    assert_eq!(settings.limits(), Limits { cpu: 1.0, sibling: 1.0, disk: 0.995, hogs_must_yield: false });
    let points = vec![crate::model::settings::ProbePoint { bs: 4096, rate_iops: 4000 }];
    let every_ns = Some(9 * SECOND_NS);
    assert_eq!(settings.plans, [ProbePlan { target: "/etc/data".into(), every_ns, runtime_ns: 2 * SECOND_NS, points }]);
}

#[test]
fn flags_go_over_the_file_and_a_probes_own_keys_over_both() {
    let text = "listen = 80\r\nmax_cpu_busy = 50\r\nmax_disk_busy = 20\r\nprobe_every = '1h'\r\n[[probe]]\r\ntarget = 'a'\r\nevery = 90\r\n\
                    [[probe]]\r\ntarget = '/b'\r\n";
    let settings = with_flags(text, "--probe-every 2m --probe c --probe /b --max-disk-busy 90").unwrap();
    let probes: Vec<_> = settings.plans.iter().map(|plan| (plan.name(), plan.every_ns.unwrap() / SECOND_NS)).collect();
    assert_eq!(settings.listen.0.to_string(), "127.0.0.1:80");
    assert_eq!(settings.limits(), Limits { cpu: 0.5, sibling: 0.65, disk: 0.9, hogs_must_yield: true });
    assert_eq!(probes, [("/etc/a".to_owned(), 90), ("/srv/c".to_owned(), 120), ("/b".to_owned(), 120)]);
}

#[test]
fn only_a_size_and_rate_that_were_both_asked_for_may_read_fast() {
    let points = |keys: &str| {
        let points = settle(&format!("[[probe]]\ntarget = 'a'\n{keys}")).unwrap().plans.remove(0).points;
        points.iter().map(|point| (point.bs / KIB, point.rate_iops)).collect::<Vec<_>>()
    };
    assert_eq!(points(""), [(4, 250), (32, 250), (256, 250), (4, 1000), (32, 1000), (4, 4000)]);
    assert_eq!(points("bs = ['1M']"), [(1024, 64)]);
    assert_eq!(points("rate_iops = [50000]"), [(4, 50_000)]);
    assert_eq!(points("bs = ['1M', 1048576]\nrate_iops = [500]"), [(1024, 500)]);
}

#[test]
fn a_mistake_is_named_with_its_line_and_key() {
    let cases = [
        ("\nlisen = 1", "line 2, key `lisen`: unknown field `lisen`"),
        ("listen = 'here'", "line 1, key `listen`: expected a port"),
        ("max_cpu_busy = 0.8", "line 1, key `max_cpu_busy`: expected a percentage from 1 to 100"),
        ("allow_host = ['db1:9847']", "line 1, key `allow_host`: expected a host's name"),
        ("probe_every = 5m", "line 1, key `probe_every`: "),
        ("listen = 1\nlisten = 2", "line 2, key `listen`: duplicate key"),
        ("[[probe]]\ntarget = 'a'\nbs = [\n'4k',\n'huge',\n]", "line 3, key `bs`: expected a size"),
        ("[[probe]]\ntarget = 'a'\nrw = 'write'", "line 3, key `rw`: unknown field"),
        ("\n\n[[probe]]\nevery = 60", "line 3, key `probe`: missing field `target`"),
        ("[[probe]]\ntarget = ''", "line 2, key `target`: expected a path"),
        (
            "\n[[probe]]\ntarget = 'a'\nevery = 2",
            "line 2, key `probe`: for /etc/a, `every` is shorter than the runtime of 5s",
        ),
        (
            "[[probe]]\ntarget = 'a'\n[[probe]]\ntarget = 'a/'",
            "line 3, key `probe`: for /etc/a, `target` is given twice",
        ),
    ];
    for (text, start) in cases {
        let message = settle(text).unwrap_err();
        assert!(message.starts_with(start), "{message}");
    }
}
