//! Bad input is refused with its cause, and changes nothing.

use crate::rig::{Rig, assert_has};

on_both_schedulers!(
    a_bad_condition_leaves_nothing,
    a_bad_line_watch_leaves_nothing,
    full_limits_are_refused
);

fn assert_refused(rig: &Rig, cases: &[(i32, String, &str)]) {
    for (code, words, cause) in cases {
        let done = rig.exits(*code, words);
        assert_has(&done.err, cause);
        assert_eq!(done.out, "");
        assert_eq!(rig.units(), "");
        assert!(rig.workers("").is_empty());
        assert_eq!(rig.ok("list --all"), "no watches\n");
    }
}

fn a_bad_condition_leaves_nothing(rig: &Rig) {
    rig.reader("work-2");
    let start = |options: &str| format!("start --name w --when true --message m {options}");
    let named = |name: &str| format!("start --name '{name}' --when true --message m");
    let cases = [
        (2, named("Bad Name"), "must match"),
        (2, named("../x"), "must match"),
        (2, named(&"x".repeat(64)), "must match"),
        (2, named("meta"), "reserved"),
        (2, start("--class urgent"), "terminal-log"),
        (2, start("--timeout soon"), "a duration is"),
        (2, start("--pending 0"), "--pending"),
        (2, start("--when-path x"), "cannot be used with"),
        (1, start("--interval 9"), "poke"),
        (1, start("--timeout 0"), "zero"),
        (1, start("--timeout 31d"), "30 days"),
        (1, start("--session work"), "session `work`"),
        (1, start("--session work-2 --socket nowhere"), "nowhere"),
        (1, start("--sender ./missing"), "not an executable file"),
        (1, start("--env 1X=y"), "no variable name"),
        (1, start("--env UNSET"), "not set"),
        (1, start("--cwd missing"), "not a folder"),
        (
            1,
            "start --name w --when 'if true; then' --message m".into(),
            "syntax error",
        ),
        (1, "start --name w --when ' ' --message m".into(), "empty"),
        (
            1,
            "start --name w --when-exit 2147483647 --message m".into(),
            "no process",
        ),
        (
            1,
            format!("start --name w --when true --message {}", "x".repeat(4097)),
            "4 KiB",
        ),
        (
            1,
            format!("start --name w --when {} --message m", "x".repeat(65537)),
            "64 KiB",
        ),
        (1, "stop w".into(), "no watch named w"),
        (1, "poke w".into(), "no watch named w"),
    ];
    assert_refused(rig, &cases);
}

fn a_bad_line_watch_leaves_nothing(rig: &Rig) {
    rig.sh("touch log; mkfifo fifo; ln -s loop loop");
    let file = |path: &str| format!("add --file {path} --pattern x");
    let pattern = |pattern: &str| format!("add --file log --pattern '{pattern}'");
    let cases = [
        (1, pattern("(open"), "unclosed group"),
        (1, pattern("a(?!b)"), "--exclude"),
        (1, pattern("(a)\\1"), "--exclude"),
        (1, pattern(""), "empty"),
        (1, pattern(&"x".repeat(65537)), "64 KiB"),
        (1, file("missing"), "--retry"),
        (1, file("."), "not a regular file"),
        (1, file("fifo"), "not a regular file"),
        (1, file("loop"), "symbolic links"),
        (1, file("log --encoding klingon"), "unknown encoding"),
        (
            1,
            "add --command 'echo (' --pattern x".into(),
            "syntax error",
        ),
        (2, "add --file log".into(), "--pattern"),
    ];
    assert_refused(rig, &cases);
    rig.settings("enabled = false");
    assert_refused(rig, &[(1, file("log"), "`enabled` is false")]);
}

fn full_limits_are_refused(rig: &Rig) {
    rig.write("log", "");
    rig.settings("maxWatchers = 1\nmaxConditions = 1");
    for (arm, key) in [
        ("add --file log --pattern x", "maxWatchers"),
        ("start --when false --message m", "maxConditions"),
    ] {
        let name = key.to_lowercase();
        rig.ok(&format!("{arm} --name {name}"));
        assert_has(&rig.exits(1, &format!("{arm} --name more")).err, key);
        rig.ok(&format!("{arm} --name {name} --replace"));
    }
    assert_eq!(
        rig.column("list --all", "name"),
        ["maxconditions", "maxwatchers"]
    );
}

#[test]
fn broken_settings_refuse_arming_and_stop_nothing_else() {
    let rig = Rig::embedded();
    rig.ok("start --name w --when 'test -e done' --interval 1h --message m");
    // If the first tick came later, it could end the watch before `poke`, which would then be refused.
    rig.await_field("w", "ticks", 1);
    for (text, cause) in [
        ("pollMs = 1", "50-60000"),
        ("polMs = 100", "unknown key"),
        ("= broken", "line 1"),
    ] {
        rig.settings(text);
        let refusal = rig
            .exits(1, "start --name other --when true --message m")
            .err;
        assert!(
            refusal.contains("config.toml") && refusal.contains(cause),
            "{refusal}"
        );
    }
    rig.write("done", "");
    rig.ok("poke w");
    rig.await_state("w", "met");
    for words in ["list", "status", "log w", "stop w"] {
        rig.ok(words);
    }
}
