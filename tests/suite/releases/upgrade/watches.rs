//! Today's binary takes over the live watches, the store and the hooks of each release.

use std::process::Child;

use serde_json::Value;

use super::install_release;
use crate::rig::{BINARY, Pane, Rig, assert_has, assert_keeps_values, until};

/// The watches that are live in the store while both releases read it.
const LIVE: [&str; 10] = [
    "shot", "repeat", "change", "path", "exit", "hooked", "wake", "once", "quiet", "command",
];
/// The watches that the old release has ended by then.
const ENDED: [&str; 2] = ["delivered", "held"];

upgrades!(from_f987ff3, from_cca3a84);

fn from_f987ff3(rig: &Rig) {
    upgrade(rig, "f987ff3");
}

fn from_cca3a84(rig: &Rig) {
    upgrade(rig, "cca3a84");
}

fn upgrade(rig: &Rig, release: &str) {
    install_release(rig, release);
    let reader = rig.reader("work");
    let agent = rig.agent("agent");
    let mut job = rig.command("sleep").arg("998").spawn().unwrap();

    rig.ok("setup claude");
    arm_conditions(rig, &job);
    arm_line_watches(rig);
    reader.tell("delivered", "m");
    rig.await_log("delivered", "delivered (rc=0)");
    agent.press("C-a");
    agent.await_screen("proceed");
    agent.tell("held", "m");
    rig.await_log("held", "held: claude shows a dialog");
    let records = read_records(rig);

    upgrade_under_running_timers(rig, &reader);
    for (words, then) in &records {
        assert_keeps_values(&rig.json(words), then, words);
    }

    job.kill().unwrap();
    job.wait().unwrap();
    meet_the_rest(rig, &reader);
    release_the_held_notice(rig, &agent);
    run_the_installed_hooks(rig, &agent);

    assert_eq!(rig.processes("tail -f fed").len(), 1);
    rig.ok("stop repeat wake quiet command");
    rig.await_nothing_left();
    assert!(rig.processes("tail -f fed").is_empty());
    assert_eq!(rig.unread(), "");
    assert_eq!(rig.json("status")["live"], 0);

    let got = reader.final_got();
    let woken = [
        "delivered",
        "late",
        "ticking",
        "shot",
        "repeat",
        "change",
        "path",
        "exit",
        "wake",
        "once",
        "command",
    ];
    for name in woken {
        assert_eq!(
            got.matches(&format!("[watch:{name}]")).count(),
            1,
            "{name}:\n{got}"
        );
    }
    assert_eq!(got.matches("[watch:").count(), woken.len(), "{got}");
    assert_eq!(agent.final_got(), "[watch:held] m [watch:newer] m \n");
    assert_eq!(agent.harm(), "");
}

/// These tick only when they are poked, so their records stand still while both releases read them.
fn arm_conditions(rig: &Rig, job: &Child) {
    let start = "start --session work --message m";
    rig.write("version", "1");
    rig.ok(&format!(
        "{start} --name shot --interval 1h --when 'echo waiting; test -e go'"
    ));
    rig.ok(&format!(
        "{start} --name repeat --interval 1h --when 'rm token' --repeat"
    ));
    rig.ok(&format!(
        "{start} --name change --interval 1h --when 'cat version' --on-change"
    ));
    rig.ok(&format!("{start} --name path --when-path go"));
    rig.ok(&format!("{start} --name exit --when-exit {}", job.id()));
    rig.sh(
        "CLAUDE_CODE_SESSION_ID=outside agent-watch start --name hooked --when-path go --message m",
    );
    for name in ["shot", "repeat", "change"] {
        rig.await_field(name, "ticks", 1);
    }
}

fn arm_line_watches(rig: &Rig) {
    rig.write("log", "");
    rig.write("fed", "");
    rig.ok("add --name wake --session work --file log --pattern ERROR --wake");
    rig.ok("add --name once --session work --file log --pattern ERROR --once");
    rig.ok("add --name quiet --session agent --file log --pattern 'WARN|ERROR'");
    rig.ok("add --name command --session work --command 'tail -f fed' --pattern ERROR --wake");
    rig.append("log", "WARN before\n");
    rig.append("fed", "up\n");
    for name in ["wake", "once", "quiet", "command"] {
        rig.await_field(name, "lines", 1);
    }
}

/// Returns each reading command with the JSON that it prints.
fn read_records(rig: &Rig) -> Vec<(String, Value)> {
    let mut commands = vec![
        "list".to_owned(),
        "status".to_owned(),
        "inbox --all-seats --peek".to_owned(),
    ];
    for name in LIVE.iter().chain(&ENDED) {
        commands.push(format!("status {name}"));
        commands.push(format!("log {name}"));
    }
    for name in ["wake", "once", "quiet", "command"] {
        commands.push(format!("matches {name}"));
        commands.push(format!("logs {name}"));
    }
    let mut records = Vec::new();
    for words in commands {
        let record = rig.json(&words);
        records.push((words, record));
    }
    records
}

/// Installs today's binary while two timers of the old release run, and waits for both to fire by themselves.
/// Their watches have then ended with nothing unread, so `list` and `status` show what they showed before.
fn upgrade_under_running_timers(rig: &Rig, reader: &Pane) {
    let start = "start --session work --message m";
    let runs_todays_binary = "test -e upgraded && test /proc/$PPID/exe -ef bin/agent-watch";
    rig.ok(&format!(
        "{start} --name ticking --interval 10 --when '{runs_todays_binary}'"
    ));
    rig.await_field("ticking", "last_rc", 1);
    rig.ok(&format!(
        "{start} --name late --interval 1h --timeout 8 --when false"
    ));

    rig.install(BINARY);
    rig.write("upgraded", "");

    reader.await_got("[watch:late] [terminal-log] timeout after 8s");
    reader.await_got("[watch:ticking] m");
    for name in ["late", "ticking"] {
        rig.await_log(name, "delivered (rc=0)");
    }
    // `status` lists a watch that has timed out as one that needs a person, until it is dealt with.
    rig.ok("rearm late --timeout 1h");
    rig.ok("stop late --quiet");
}

fn meet_the_rest(rig: &Rig, reader: &Pane) {
    // The baseline of the old release must still count, or this would be taken for a change.
    rig.ok("poke change");
    rig.await_log("change", "unchanged");

    rig.write("version", "2");
    rig.write("go", "");
    rig.write("token", "");
    rig.append("log", "ERROR after\n");
    rig.append("fed", "ERROR after\n");
    for name in ["shot", "repeat", "change"] {
        rig.ok(&format!("poke {name}"));
    }
    for name in [
        "shot", "repeat", "change", "path", "exit", "wake", "once", "command",
    ] {
        reader.await_got(&format!("[watch:{name}]"));
        rig.await_log(name, "delivered (rc=0)");
    }
    rig.await_matches("quiet", &["WARN before", "ERROR after"]);
}

/// The courier of the old release still waits, and must also carry a notice that today's binary wrote.
fn release_the_held_notice(rig: &Rig, agent: &Pane) {
    agent.tell("newer", "m");
    rig.await_field("newer", "held", "claude shows a dialog");
    agent.press("C-f");
    rig.await_log("newer", "delivered (rc=0)");
    until("a courier is left", || rig.workers("courier").is_empty());
}

fn run_the_installed_hooks(rig: &Rig, agent: &Pane) {
    let settings: Value = serde_json::from_str(&rig.read(".claude/settings.json")).unwrap();
    let command = |event: &str| {
        settings["hooks"][event][0]["hooks"][0]["command"]
            .as_str()
            .unwrap()
    };

    let input = r#"{"hook_event_name":"UserPromptSubmit","session_id":"conversation-agent","prompt":"hello"}"#;
    let start_turn = format!("echo '{input}' | {}", command("UserPromptSubmit"));
    let news = agent.run(&start_turn);
    assert_has(&news, "[watch:quiet]");
    assert_has(&news, "2 matches");
    assert_eq!(agent.run(&start_turn), "");

    let woke = rig.try_sh(&format!(
        r#"echo '{{"session_id":"outside"}}' | {}"#,
        command("Stop")
    ));
    assert_eq!(woke.code, Some(2), "{woke:?}");
    // On a slow machine it has waited for long enough to tell its age.
    let wake = woke.err.split(" (late: ").next().unwrap();
    assert_eq!(wake.trim_end(), "[watch:hooked] m");
    assert_eq!(woke.err.lines().count(), 1, "{woke:?}");
}
