//! The live screen, in a real tmux.

use rustix::process::Signal;

use crate::rig::{Pane, Rig, assert_has, kill, until};

fn open(rig: &Rig) -> Pane<'_> {
    let pane = rig.shell("person");
    pane.enter("stty -g > before; agent-watch; echo closed with $?; stty -g > after");
    pane.await_screen("q quit");
    pane
}

fn assert_restored(rig: &Rig, pane: &Pane) {
    pane.await_screen("closed with 0");
    until("the terminal's modes differ", || {
        rig.read("after") == rig.read("before")
    });
    assert_eq!(
        rig.tmux(&[
            "display-message",
            "-p",
            "-t",
            &pane.id,
            "#{alternate_on}#{cursor_flag}"
        ]),
        "01\n"
    );
}

#[test]
fn it_is_live_and_obeys_the_keys_at_60_by_15() {
    let rig = Rig::embedded();
    let pane = open(&rig);
    pane.await_screen("No watches");
    rig.tmux(&["resize-window", "-t", &pane.id, "-x", "60", "-y", "15"]);
    rig.write("log", "");
    rig.ok("start --name build --when false --message m");
    rig.ok("add --name errors --file log --pattern ERROR");
    pane.await_screen("pending (rc=1)");
    pane.await_screen("errors");
    pane.press("j");
    rig.append(
        "log",
        (1..=30)
            .map(|n| format!("ERROR \x1b[2Jnumber {n}.\n"))
            .collect::<String>(),
    );
    // The count is read before the preview, so a frame that has it has both.
    assert_has(
        &pane.await_screen("30 matches in 30 lines"),
        "ERROR number 30.",
    );
    pane.press("Enter");
    pane.await_screen("q back");
    pane.press("PageUp");
    pane.await_screen("number 10.");
    pane.press("q");
    for (answer, state) in [("n", "armed"), ("y", "stopped")] {
        pane.press("x");
        pane.await_screen("Stop errors? y/N");
        pane.press(answer);
        pane.await_screen(if state == "armed" {
            "q quit"
        } else {
            "stopped errors"
        });
        assert_eq!(rig.watch("errors")["state"], state);
    }
    pane.press("d");
    pane.await_screen("cleared 1 watch");
    pane.press("Escape");
    assert_restored(&rig, &pane);
}

#[test]
fn it_shows_why_a_notice_is_held_and_survives_any_size_and_a_signal() {
    let rig = Rig::embedded();
    let agent = rig.agent("work");
    agent.press("C-a");
    agent.await_screen("proceed");
    agent.tell("w", "m");
    let pane = open(&rig);
    for (width, height) in [("1", "1"), ("20", "3"), ("60", "15")] {
        rig.tmux(&["resize-window", "-t", &pane.id, "-x", width, "-y", height]);
    }
    pane.await_screen("held: claude shows a dialog");
    let workers = rig.workers("");
    kill(
        rig.processes("agent-watch")
            .into_iter()
            .find(|pid| !workers.contains(pid))
            .unwrap(),
        Signal::TERM,
    );
    assert_restored(&rig, &pane);
}
