//! Looking and tidying.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Child;

use chrono::DateTime;
use serde_json::json;

use crate::rig::{Rig, assert_has, finish, until};

#[test]
fn json_has_the_contracts_keys() {
    let rig = Rig::embedded();
    rig.write("log", "fine\nERROR\n");
    rig.ok("add --name a --file log --pattern ERROR --from-start --class digest");
    rig.ok("start --name b --when false --interval 1h --message m");
    rig.await_field("a", "lines", 2);
    rig.await_field("b", "ticks", 1);
    let list = rig.json("list");
    let status = rig.json("status");
    let keys = [
        "name",
        "kind",
        "state",
        "scheduler",
        "seat",
        "last_rc",
        "ticks",
        "lines",
        "matches",
    ];
    assert_eq!(
        json!(keys.map(|key| &list[0][key])),
        json!(["a", "file", "armed", "embedded", "inbox", null, 0, 2, 1])
    );
    assert_eq!(
        json!(keys.map(|key| &list[1][key])),
        json!(["b", "condition", "armed", "embedded", "inbox", 1, 1, 0, 0])
    );
    let keys = ["health", "scheduler", "live", "stale", "meta", "held"];
    assert_eq!(
        json!(keys.map(|key| &status[key])),
        json!(["clean", "embedded", 2, [], "absent", []])
    );
    let matched = &rig.json("matches a")[0];
    let notice = &rig.json("inbox")[0];
    assert_eq!(
        json!([matched["text"], notice["watch"], notice["class"]]),
        json!(["ERROR", "a", "digest"])
    );
    assert_has(notice["text"].as_str().unwrap(), "\"ERROR\"");
    for time in [&list[0]["deadline"], &matched["at"]] {
        DateTime::parse_from_rfc3339(time.as_str().unwrap()).unwrap();
    }
    assert_eq!(
        rig.path(".local/state/agent-watch")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o700
    );
}

#[test]
fn looking_creates_nothing() {
    let rig = Rig::embedded();
    let cases = [
        ("", "no watches\n"),
        ("list --json", "[]\n"),
        ("chips", ""),
        ("inbox", ""),
        ("clear", "cleared 0 watches\n"),
        ("resume", "nothing is stale\n"),
    ];
    for (words, output) in cases {
        assert_eq!(rig.ok(words), output, "{words}");
    }
    assert!(!rig.path(".local").exists());
}

#[test]
fn clear_forgets_ended_watches_but_not_unread_notices() {
    let rig = Rig::embedded();
    rig.ok("start --name live --when-path never --message m");
    rig.ok("start --name unread --when-path / --message keep");
    rig.await_state("unread", "met");
    rig.ok("start --name stopped --when-path never --message m");
    rig.ok("stop stopped");
    assert_eq!(rig.column("list", "name"), ["live", "unread"]);
    assert_eq!(rig.ok("chips"), "⊚ 1 ! 1\n");
    assert_eq!(rig.ok("clear"), "cleared 2 watches\n");
    assert_eq!(rig.ok("clear all"), "cleared 1 watch\n");
    rig.await_nothing_left();
    rig.settings("showStatus = false");
    assert_eq!(rig.ok("chips"), "");
    assert_eq!(rig.ok("inbox"), "[watch:unread] keep\n");
    assert_eq!(rig.ok("inbox"), "");
}

#[test]
fn max_records_drops_the_oldest_that_has_nothing_unread() {
    let rig = Rig::embedded();
    rig.settings("maxRecords = 2");
    rig.ok("start --name a --when-path / --message unread");
    rig.await_state("a", "met");
    for name in ["b", "c", "d"] {
        rig.ok(&format!(
            "start --name {name} --when-path never --message m"
        ));
        rig.ok(&format!("stop {name}"));
    }
    assert_eq!(rig.column("list --all", "name"), ["a", "c", "d"]);
}

#[test]
fn of_several_waiting_readers_only_one_gets_a_notice() {
    let rig = Rig::embedded();
    let mut readers: Vec<_> = (0..5).map(|_| rig.spawn("inbox --wait 1h")).collect();
    let mut posted = Vec::new();
    // Each notice ends the wait of at least one reader, so after five no reader is left to time out.
    for round in 0..readers.len() {
        let name = format!("w{round}");
        rig.ok(&format!("start --name {name} --when-path / --message m"));
        rig.await_state(&name, "met");
        posted.push(format!("[watch:{name}] m"));
        until("no reader takes the notice", || {
            count_exited(&mut readers) > round
        });
    }
    let mut read = String::new();
    for reader in readers {
        read += &finish(reader).out;
    }
    assert_has(&read, "[watch:w0] m");
    read += &rig.ok("inbox");
    let mut lines: Vec<_> = read.lines().collect();
    lines.sort();
    assert_eq!(lines, posted);
}

fn count_exited(children: &mut [Child]) -> usize {
    let mut exited = 0;
    for child in children {
        if child.try_wait().unwrap().is_some() {
            exited += 1;
        }
    }
    exited
}

#[test]
fn a_closed_pipe_is_no_error_and_loses_no_notice() {
    let rig = Rig::embedded();
    rig.ok("start --name w --when-path / --message m");
    rig.await_state("w", "met");
    for words in ["list", "inbox", "man"] {
        let (reader, mut writer) = std::io::pipe().unwrap();
        drop(reader);
        // A child that another test has just forked holds the reading end until it starts its program.
        until("the pipe stays open", || writer.write(b"x").is_err());
        let done = finish(
            rig.command("agent-watch")
                .arg(words)
                .stdout(writer)
                .spawn()
                .unwrap(),
        );
        assert_eq!(done.code, Some(0));
        assert_eq!(done.err, "");
    }
    assert_eq!(rig.ok("inbox"), "[watch:w] m\n");
}

#[test]
fn the_man_pages_know_the_options() {
    let rig = Rig::embedded();
    rig.ok("man pages");
    assert_has(&rig.read("pages/agent-watch-start.1"), r"\-\-when\-exit");
}
