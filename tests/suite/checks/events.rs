//! `--when-exit` and `--when-path`.

use crate::rig::{Rig, assert_has};

on_both_schedulers!(
    an_exit_wakes_the_seat,
    a_path_is_seen_though_its_folders_come_later,
    a_path_is_seen_through_a_rename_and_a_link,
    an_event_wait_has_a_deadline,
    an_exit_that_was_missed_while_stale_is_told_on_resume,
);

fn an_exit_wakes_the_seat(rig: &Rig) {
    let pane = rig.reader("work");
    let mut job = rig.command("sleep").arg("999").spawn().unwrap();
    rig.ok(&format!(
        "start --name w --session work --when-exit {} --message ended",
        job.id()
    ));
    assert_eq!(rig.watch("w")["state"], "armed");
    job.kill().unwrap();
    pane.await_got("[watch:w] ended\n");
    job.wait().unwrap();
    rig.await_nothing_left();
}

fn a_path_is_seen_though_its_folders_come_later(rig: &Rig) {
    rig.ok("start --name w --when-path a/b/c/done --message m");
    rig.sh("mkdir -p a/b/c; touch a/b/c/other; rm -r a; mkdir -p a/b/c");
    assert_eq!(rig.watch("w")["state"], "armed");
    rig.write("a/b/c/done", "");
    rig.await_state("w", "met");
    rig.await_nothing_left();
}

fn a_path_is_seen_through_a_rename_and_a_link(rig: &Rig) {
    rig.sh("mkdir -p new/deep elsewhere; touch new/deep/done; ln -s elsewhere/target link");
    rig.ok("start --name renamed --when-path live/deep/done --message m");
    rig.ok("start --name linked --when-path link --message m");
    rig.sh("mv new live; touch elsewhere/target");
    rig.await_state("renamed", "met");
    rig.await_state("linked", "met");
}

fn an_event_wait_has_a_deadline(rig: &Rig) {
    rig.ok("start --name w --when-path never --timeout 1 --message m");
    rig.await_state("w", "timed-out");
    assert_has(&rig.unread(), "timeout after 1s");
    rig.await_nothing_left();
}

fn an_exit_that_was_missed_while_stale_is_told_on_resume(rig: &Rig) {
    let mut job = rig.command("sleep").arg("999").spawn().unwrap();
    rig.ok(&format!(
        "start --name w --when-exit {} --message ended",
        job.id()
    ));
    rig.lose_schedulers();
    job.kill().unwrap();
    job.wait().unwrap();
    assert_has(&rig.exits(3, "status").out, "stale: w");
    rig.ok("resume");
    rig.await_state("w", "met");
    assert_has(&rig.unread(), "[watch:w] ended");
}
