//! Agents as people really start and configure them, and what `doctor` notices when they change.

use crate::rig::{FAKE_AGENT, Rig};

/// The level and the detail of one line of `doctor`.
fn diagnosis(rig: &Rig, options: &str, check: &str) -> String {
    let report = rig.sh(&format!(
        "PATH=$HOME/tools:$PATH agent-watch doctor --json {options}; true"
    ));
    let report: Vec<serde_json::Value> = serde_json::from_str(&report).unwrap();
    let line = report.iter().find(|line| line["check"] == check).unwrap();
    format!(
        "{} {}",
        line["level"].as_str().unwrap(),
        line["detail"].as_str().unwrap()
    )
}

#[test]
fn an_agent_is_woken_under_a_relay_or_another_name() {
    let rig = Rig::embedded();
    rig.sh(&format!(
        "mkdir -p claude/versions && cp /bin/bash claude/versions/2.1.358 && ln -s \
         claude/versions/2.1.358 cc
         cp {FAKE_AGENT} .claude-wrapped && cp {FAKE_AGENT} claude-linux-x64 && cp /usr/bin/script \
         'zsh (qterm)'"
    ));
    let commands = [
        format!("script -qec '{FAKE_AGENT} s0' /dev/null"),
        format!("./zsh* -qec \"script -qec '{FAKE_AGENT} s1' /dev/null\" /dev/null"),
        format!("./cc {FAKE_AGENT} s2"),
        "./.claude-wrapped s3".into(),
        "bash -c 'exec -a claude-linux-x64 bash claude-linux-x64 s4'".into(),
    ];
    for (number, command) in commands.iter().enumerate() {
        let pane = rig.shell(&format!("s{number}"));
        pane.enter(command);
        pane.await_screen("? for shortcuts");
        pane.press("C-a");
        pane.await_screen("proceed");
        let name = format!("w{number}");
        pane.tell(&name, "done");
        rig.await_log(&name, "held: claude shows a dialog");
        pane.press("C-f");
        pane.await_got(&format!("[watch:{name}] done"));
        assert_eq!(pane.harm(), "", "{command}");
    }
}

#[test]
fn nothing_is_typed_to_a_shell_behind_a_relay_or_an_agent_in_a_smaller_window() {
    let rig = Rig::embedded();
    let shell = rig.pane("a", "script -qec \"PS1='inner> ' bash --norc\" /dev/null");
    shell.await_screen("inner>");
    shell.tell("w", "done; touch ran");
    rig.await_log("w", "printed on the terminal of a shell");

    let window = rig.pane(
        "b",
        &format!("script -qec 'stty rows 9; {FAKE_AGENT} b' /dev/null"),
    );
    window.await_screen("? for shortcuts");
    window.tell("x", "done");
    rig.await_log("x", "nothing was typed");
    assert_eq!(window.final_got(), "");
    assert!(!rig.path("ran").exists());
}

#[test]
fn nothing_is_pasted_while_enter_does_not_submit() {
    let rig = Rig::embedded();
    let bind = |action: &str| {
        let bindings = format!(
            r#"{{"bindings": [{{"context": "Chat", "bindings": {{"enter": "{action}"}}}}]}}"#
        );
        rig.write(".claude/keybindings.json", &bindings);
    };
    rig.sh("mkdir .claude");
    bind("chat:newline");
    let agent = rig.agent("a");
    agent.tell("w", "done");
    rig.await_log("w", "held: claude has Enter bound to something else");
    assert!(diagnosis(&rig, "--session a", "seat").contains("set `submitKeys`"));
    assert_eq!(agent.final_got(), "");
    bind("chat:submit");
    agent.await_got("[watch:w] done");
}

#[test]
fn doctor_says_whether_the_hooks_have_run() {
    let rig = Rig::embedded();
    let hooks = || diagnosis(&rig, "", "claude hooks");
    rig.ok("setup claude");
    assert!(hooks().starts_with("warning installed, but they have never run"));
    let agent = rig.agent("a");
    agent.start_session("c");
    assert!(
        hooks().starts_with("ok installed, and last ran"),
        "{}",
        hooks()
    );

    rig.sh("find . -name 'hook-*' -exec touch -d '1 hour ago' {} +");
    assert!(hooks().contains("have not run since claude started"));
    agent.start_session("c");
    rig.ok("setup claude --remove");
    rig.ok("setup claude");
    assert!(hooks().contains("never run"));
}

#[test]
fn doctor_warns_of_a_version_that_is_newer_than_the_tested_one() {
    let rig = Rig::embedded();
    for (printed, wanted) in [
        ("2.1.9 (Claude Code)", "ok 2.1.9"),
        ("11.0.0 (Claude Code)", "warning 11.0.0 is newer than"),
        ("oops", "--version` gave none"),
    ] {
        rig.sh(&format!(
            "mkdir -p .claude tools && printf '#!/bin/sh\\necho \"{printed}\"' > tools/claude && \
             chmod +x tools/claude"
        ));
        let found = diagnosis(&rig, "", "claude version");
        assert!(found.contains(wanted), "{found}");
    }
}

#[test]
fn a_test_wake_names_its_route_or_what_is_in_its_way() {
    let rig = Rig::embedded();
    let agent = rig.agent("a");
    let found = diagnosis(&rig, "--wake --session a", "wake");
    assert!(
        found.starts_with("ok ") && found.contains(" ms: "),
        "{found}"
    );
    assert!(
        found.contains("pasted") && found.ends_with("No hook gave a receipt"),
        "{found}"
    );
    assert_eq!(agent.final_got().matches("this is a test").count(), 1);

    let shell = rig.shell("b");
    shell.enter("agent-watch doctor --wake --json | grep -A2 '\"wake\"'");
    shell.await_screen("printed on the terminal of a shell");

    shell.enter("sleep 999");
    crate::rig::until("sleep does not start", || {
        !rig.processes("sleep 999").is_empty()
    });
    let found = diagnosis(&rig, "--wake --session b", "wake");
    assert!(
        found.starts_with("problem ") && found.contains("runs sleep"),
        "{found}"
    );
}
