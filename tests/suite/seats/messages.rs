//! Messages to another seat, and waits for its agent.

use crate::rig::{Rig, assert_has, assert_lacks, await_text};

on_both_schedulers!(
    a_message_waits_for_a_free_prompt_and_names_its_sender,
    a_peer_is_told_of_by_its_state_alone,
);

fn a_message_waits_for_a_free_prompt_and_names_its_sender(rig: &Rig) {
    let boss = rig.agent("boss");
    let worker = rig.agent("worker");
    worker.press("C-a");
    worker.await_screen("proceed");
    boss.run("agent-watch send --session worker first; agent-watch send --session worker second");
    rig.await_log("from-boss", "shows a dialog");
    assert_eq!(worker.got(), "");
    worker.press("C-f");
    let got = worker.await_got("second");
    let heading = format!("[watch:from-boss] message from the seat boss:{}: ", boss.id);
    assert!(got.starts_with(&format!("{heading}first")), "{got}");

    assert_has(
        &rig.ok("send --wait --session worker --class human third"),
        "handed to",
    );
    worker.await_got("[human] message from a caller outside any seat: third");
    assert_eq!(worker.harm(), "");
}

#[test]
fn a_message_that_is_not_handed_over_fails_the_wait_and_stays_in_the_inbox() {
    let rig = Rig::embedded();
    rig.pane("editor", "stty raw; echo editing; cat > /dev/null")
        .await_screen("editing");
    assert_has(
        &rig.exits(1, "send --wait --session editor hello").err,
        "nothing was typed",
    );
    assert_has(&rig.ok("inbox --all-seats"), "hello");
    assert_has(&rig.exits(1, "send --session nobody hello").err, "nobody");
    assert_has(&rig.exits(1, "send --session editor ' '").err, "empty");
    rig.exits(2, "send hello");
    assert_has(&rig.exits(1, "rearm from-outside").err, "no watch");
}

#[test]
fn two_seats_that_answer_each_other_for_ever_are_slowed_and_told() {
    let rig = Rig::embedded();
    let seats = [(rig.agent("ping"), "pong"), (rig.agent("pong"), "ping")];
    for turn in 0..11 {
        let (seat, other) = &seats[turn % 2];
        seat.run(&format!(
            "agent-watch send --wait --session {other} turn-{turn} 2> said"
        ));
        assert_eq!(rig.read("said").contains("slowed by"), turn == 10, "{turn}");
    }
    seats[1]
        .0
        .await_got("turn-10 (slowed by 1s: these two seats have answered each other 10 times");
}

fn a_peer_is_told_of_by_its_state_alone(rig: &Rig) {
    let peer = rig.agent("peer");
    peer.press("C-b");
    peer.await_screen("interrupt");
    rig.ok("start --name idle --when-idle peer --interval 1h");
    rig.ok("start --name blocked --when-blocked peer --interval 1h");
    rig.await_log("idle", "is working");
    rig.await_log("blocked", "is working");

    peer.press("C-f");
    rig.ok("poke idle");
    await_text("is idle: it has ended its turn", || rig.unread());
    rig.ok("poke blocked");
    rig.await_log("blocked", "pending: the agent in peer:%0 is idle");

    peer.press("C-a");
    peer.await_screen("proceed");
    rig.ok("poke blocked");
    assert_lacks(&await_text("it shows a dialog", || rig.unread()), "proceed");

    peer.press("C-b");
    peer.await_screen("interrupt");
    rig.ok("start --name gone --when-blocked peer --interval 1h");
    rig.await_log("gone", "is working");
    rig.kill_tmux();
    rig.ok("poke gone");
    await_text("has quit", || rig.unread());
}

#[test]
fn a_peer_is_not_idle_while_a_message_is_on_its_way() {
    let rig = Rig::embedded();
    let peer = rig.agent("peer");
    rig.tmux(&["select-pane", "-d", "-t", &peer.id]);
    rig.ok("send --session peer task");
    rig.ok("start --name idle --when-idle peer --interval 1h");
    rig.await_log("idle", "is working");
}
