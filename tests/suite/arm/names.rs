//! A name that is made up, armed anew or replaced costs no other watch anything.

use crate::rig::{Rig, assert_has, assert_lacks, await_text};

#[test]
fn an_owed_reminder_and_the_next_unnamed_one_both_come() {
    let rig = Rig::embedded();
    let agent = rig.agent("work");
    agent.press("C-b");
    agent.await_screen("interrupt");
    rig.ok("start --session work --after 1 --message first");
    rig.await_log("reminder", "held");
    agent.press("C-d");
    rig.await_log("reminder", "stays in the inbox");
    agent.start_agent();
    agent.run("agent-watch start --after 1 --message second");
    agent.await_got("first");
    agent.await_got("second");
}

#[test]
fn without_a_name_only_a_watch_of_the_same_thing_is_replaced() {
    let rig = Rig::embedded();
    rig.ok("start --when-path api/done");
    rig.ok("start --when-path web/done --replace");
    assert_eq!(rig.column("list", "name"), ["done", "done-2"]);
    rig.ok("stop done");
    rig.ok("start --when-path web/done --replace --message again");
    assert_eq!(rig.column("list", "name"), ["done-2"]);
    assert_eq!(rig.watch("done-2")["message"], "again");
}

#[test]
fn the_log_that_a_wake_names_outlasts_another_seats_use_of_its_name() {
    let rig = Rig::embedded();
    let first = rig.agent("first");
    let second = rig.agent("second");
    first.run(
        "agent-watch run --name tests 'until test -e go; do sleep 0.05; done; echo wrong; exit 1'",
    );
    let log = rig.watch("tests")["log_path"].as_str().unwrap().to_owned();
    first.press("C-a");
    first.await_screen("proceed");
    rig.write("go", "");
    rig.await_log("tests", "held");
    second.run("agent-watch run --name tests true");
    second.await_got("succeeded");
    first.press("C-f");
    first.await_got(&log);
    rig.await_nothing_left();
    rig.ok("list");
    assert_eq!(rig.read(&log), "wrong\n");
    rig.ok("clear");
    assert_eq!(rig.read(&log), "");
}

#[test]
fn whoever_stops_another_seats_watch_is_told_whose_it_was() {
    let rig = Rig::embedded();
    let owner = rig.agent("owner");
    let other = rig.agent("other");
    owner.run(
        "agent-watch start --name dev --when-path x; agent-watch start --name own --when-path x",
    );
    assert_has(
        &other.run("agent-watch stop dev"),
        "it was the seat owner:%0's",
    );
    owner.await_got("stopped by");
    assert_eq!(owner.run("agent-watch stop own"), "stopped own\n");
}

#[test]
fn a_rearm_keeps_a_held_notice_that_only_reads_like_a_stale_note() {
    let rig = Rig::embedded();
    let agent = rig.agent("work");
    agent.press("C-a");
    agent.await_screen("proceed");
    rig.ok(
        "start --name w --session work --when 'rm token' --repeat --interval 1h --message 'stale: \
         bread'",
    );
    rig.write("token", "");
    rig.ok("poke w");
    rig.await_log("w", "held");
    rig.ok("rearm w");
    agent.press("C-f");
    agent.await_got("[watch:w] stale: bread");
}

#[test]
fn a_script_that_cannot_start_is_named_and_replaces_nothing() {
    let rig = Rig::embedded();
    rig.ok("run --name j -- sleep 999");
    let log = rig.watch("j")["log_path"].clone();
    for (first_line, cause) in [
        ("#!/no/sh", "/no/sh"),
        ("#!/bin/sh\r", "CR"),
        ("#!/usr/bin/env nosuch", "nosuch"),
    ] {
        rig.write("draft", format!("{first_line}\ntrue\n"));
        rig.sh("install draft bad");
        for words in ["./bad", "./bad argument"] {
            let error = rig
                .exits(1, &format!("run --name j --replace -- {words}"))
                .err;
            assert_has(&error, "`./bad`");
            assert_has(&error, cause);
        }
    }
    assert_eq!(rig.await_state("j", "armed")["log_path"], log);
}

#[test]
#[ignore = "needs root: run scripts/test"]
fn on_a_full_disk_the_old_watch_goes_on() {
    let rig = Rig::embedded();
    rig.script(
        "small-disk",
        "mkdir disk; mount -t tmpfs -o size=4m tmpfs disk; export XDG_STATE_HOME=$PWD/disk
        agent-watch start --name w --when-path done --message 'it has come'
        cat /dev/zero > disk/filler
        agent-watch rearm w || agent-watch start --name w --when-path other --replace || echo \
         refused
        rm disk/filler; touch done; agent-watch wait w",
    );
    let done = rig.try_sh("unshare --mount ./small-disk");
    assert_has(&done.out, "refused\n[watch:w] it has come");
    assert_has(&done.err, "disk has room");
}

#[test]
fn resume_advises_a_rearm_only_where_that_works() {
    let rig = Rig::embedded();
    rig.ok("add --name command --command true");
    rig.ok("start --name path --when-path /");
    await_text("command]", || rig.unread());
    rig.await_state("path", "met");
    assert_lacks(&rig.call("resume command").err, "rearm");
    assert_has(&rig.call("resume path").err, "agent-watch rearm path");
}
