//! `wait`, which takes notices in place of a wake.

use std::process::Child;

use crate::rig::{Rig, assert_has, assert_lacks, finish, until};

on_both_schedulers!(
    wait_prints_the_notice_and_no_wake_follows,
    a_wait_that_is_killed_loses_nothing,
    a_wait_ends_when_its_watch_goes_stale,
);

/// Returns once the `wait` has reserved the notices of the watch `name`.
fn start_waiting(rig: &Rig, name: &str) -> Child {
    let child = rig.spawn(&format!("wait {name}"));
    let command = format!("grep -c 'FLOCK.* {} ' /proc/locks", child.id());
    let by_file = format!("ls -l /proc/{}/fd | grep -q wait-{name}", child.id());
    until("it has not begun to wait", || {
        rig.try_sh(&format!("{by_file} && {command}")).code == Some(0)
    });
    child
}

fn wait_prints_the_notice_and_no_wake_follows(rig: &Rig) {
    let pane = rig.reader("work");
    for _ in 0..5 {
        let done = rig.exits(7, "run --wait --name j --session work 'exit 7'");
        assert_has(
            &done.out,
            "[watch:j] job failed: `exit 7` exited with status 7",
        );
    }
    rig.ok("start --name w --session work --when-path done --message m");
    let waiting = start_waiting(rig, "w");
    rig.write("done", "");
    let done = finish(waiting);
    assert_eq!((done.code, &*done.out), (Some(0), "[watch:w] m\n"));
    rig.await_nothing_left();
    assert_eq!(pane.final_got(), "");
    assert_eq!(rig.unread(), "");

    let again = rig.exits(7, "wait j");
    assert_eq!(again.out, "");
    assert_has(&again.err, "j is failed");
}

fn a_wait_that_is_killed_loses_nothing(rig: &Rig) {
    let pane = rig.reader("work");
    for signal in ["TERM", "KILL"] {
        let name = signal.to_lowercase();
        rig.ok(&format!(
            "start --name {name} --session work --when-path {name}"
        ));
        let mut waiting = start_waiting(rig, &name);
        let pid = waiting.id();
        // It is suspended, so the notice is there and reserved when the signal comes.
        rig.sh(&format!("kill -STOP {pid}"));
        rig.write(&name, "");
        rig.await_state(&name, "met");
        rig.sh(&format!("kill -{signal} {pid}; kill -CONT {pid} || true"));
        assert!(!waiting.wait().unwrap().success());
        pane.await_got(&format!("[watch:{name}]"));
    }
}

fn a_wait_ends_when_its_watch_goes_stale(rig: &Rig) {
    rig.ok("start --name w --when-path never");
    rig.lose_schedulers();
    assert_has(&rig.exits(1, "wait w").out, "stale: ");
}

#[test]
fn the_exit_code_sums_up_the_endings() {
    let rig = Rig::embedded();
    rig.ok("run --name good true");
    rig.ok("run --name bad 'exit 5'");
    rig.ok("start --name slow --when-path never");
    rig.ok("start --name late --when false --timeout 1s");
    rig.exits(0, "wait good");
    rig.exits(1, "wait good bad");
    rig.exits(5, "wait bad");
    rig.exits(1, "wait late");
    rig.exits(0, "wait --any slow good");
    rig.exits(124, "wait slow good --timeout 1s");
    assert_eq!(rig.watch("slow")["state"], "armed");
    assert_has(&rig.exits(1, "wait good nothing").err, "no watch named");
}

#[test]
fn another_seat_that_waits_too_takes_no_wake_away() {
    let rig = Rig::embedded();
    let owner = rig.agent("owner");
    let other = rig.agent("other");
    owner.run("agent-watch start --name w --when-path done --message m");
    other.run("(sleep 1; touch done) & agent-watch wait w > waited; touch returned");
    owner.await_got("[watch:w] m");
    until("the wait has not returned", || {
        rig.path("returned").exists()
    });
    assert_lacks(&rig.read("waited"), "[watch:w]");
}
