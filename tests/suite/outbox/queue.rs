//! The route through `codex queue`, with a stand-in that answers as the real command does.

use crate::rig::{Rig, assert_has, assert_lacks};

const OPEN_FILE: &str = ".codex/thread-writer-locks/t1.lock";
const REFUSAL: &str = "Error: failed to queue session message: thread/queue/add failed: \
    failed to read thread (code -32603)";
const LOST_REPLY: &str = "Error: failed to queue session message: \
    thread/queue/add transport error: connection closed";

/// Gives `codex` a body that runs after it has added its arguments to the file `calls`.
fn rig_with_codex(body: &str) -> Rig {
    let rig = Rig::embedded();
    let record = r#"printf '<%s>' "$@" >> ~/calls; echo >> ~/calls"#;
    rig.script("bin/codex", &format!("{record}\n{body}"));
    rig.write(OPEN_FILE, "");
    rig
}

fn arm(rig: &Rig) {
    rig.sh(
        "CODEX_THREAD_ID=t1 agent-watch start --name w --when-path / --message='-n $(x); \
         {conversation}'",
    );
}

#[test]
fn the_notice_is_queued_once_as_one_argument() {
    let rig = rig_with_codex("echo 'Queued message m1 for thread t1.'");
    arm(&rig);
    rig.await_log("w", "queued with `codex queue`; this is no receipt");
    rig.await_nothing_left();
    assert_eq!(
        rig.read("calls"),
        "<queue><--thread><t1><--message><[watch:w] -n $(x); {conversation}>\n"
    );
    assert_eq!(rig.unread(), "");
}

#[test]
fn a_refused_notice_goes_back_and_is_tried_again() {
    let rig = rig_with_codex(&format!(
        "test -e ~/refused && exit; touch ~/refused; echo '{REFUSAL}' >&2; exit 1"
    ));
    arm(&rig);
    let log = rig.await_log("w", "queued with");
    assert_has(&log, "attempt 1 failed rc=1");
    assert_has(&log, "failed to read thread");
    assert_eq!(rig.read("calls").lines().count(), 2);
}

#[test]
fn a_notice_that_may_have_been_queued_is_never_sent_again() {
    let lost_reply = format!("echo '{LOST_REPLY}' >&2; seq 200 >&2; exit 1");
    for body in [lost_reply.as_str(), "kill -KILL $$"] {
        let rig = rig_with_codex(body);
        arm(&rig);
        assert_lacks(&rig.await_log("w", "delivery unknown"), "attempt");
        rig.await_nothing_left();
        assert_eq!(rig.read("calls").lines().count(), 1);
        assert_has(&rig.unread(), "[watch:w]");
    }
}

#[test]
fn a_thread_that_nobody_has_open_gets_its_notice_when_it_is_back() {
    let rig = rig_with_codex("true");
    rig.sh(&format!("rm {OPEN_FILE}"));
    arm(&rig);
    rig.await_log("w", "the conversation is not open");
    assert_eq!(rig.read("calls"), "");
    rig.write(OPEN_FILE, "");
    rig.call("status");
    rig.await_log("w", "queued with");
    assert_has(&rig.read("calls"), "(late: ");
}
