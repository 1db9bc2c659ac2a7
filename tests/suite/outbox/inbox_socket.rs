//! The wake of an agent that cannot be typed into, and has no hook.

use crate::rig::{Pane, Rig};

const AGENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fake-agent/claude.py");

fn start<'a>(rig: &'a Rig, name: &str, options: &str) -> Pane<'a> {
    let pane = rig.pane(
        name,
        &format!("exec /usr/bin/python3 {AGENT} {name} {options}"),
    );
    pane.await_screen("half a thought");
    pane
}

#[test]
fn a_draft_is_passed_by_and_the_log_says_only_what_the_transcript_shows() {
    let rig = Rig::embedded();
    let agent = start(&rig, "a", "");
    agent.tell("w", r#"say "é" \ {text}"#);
    rig.await_log(
        "w",
        "inbox socket, and its transcript shows it; this is no receipt",
    );
    assert_eq!(agent.got(), "[watch:w] say \"é\" \\ {text}\n");
    assert_eq!(agent.harm(), "");
    assert!(!rig.ok("inbox --all-seats").contains("[watch:w]"));

    let silent = start(&rig, "b", "--silent");
    silent.tell("x", "done");
    rig.await_log("x", "its transcript does not show it");
    rig.ok("status");
    assert!(rig.ok("inbox --all-seats").contains("[watch:x]"));
    assert_eq!(silent.got(), "[watch:x] done\n");
}

#[test]
fn a_setting_that_refuses_or_holds_messages_is_respected() {
    let refusal = r#"{ "crossSessionInbound": "refuse" }"#;
    let bypass = r#"{"permissions": {"defaultMode": "bypassPermissions"}}"#;
    let cases = [
        (
            ".claude/settings.json",
            format!("\u{feff}{refusal}\r\n"),
            "",
        ),
        (
            ".claude/settings.local.json",
            refusal.replace("refuse", "hold"),
            "",
        ),
        (".claude/settings.json", bypass.into(), ""),
        ("own.json", refusal.into(), "--settings=own.json"),
        ("own.json", refusal.into(), "--settings \"$(cat own.json)\""),
        ("own.json", String::new(), "--dangerously-skip-permissions"),
    ];
    for (file, text, options) in cases {
        let rig = Rig::embedded();
        rig.sh("mkdir .claude");
        rig.write(file, &text);
        let agent = start(&rig, "a", options);
        agent.tell("w", "done");
        rig.await_log("w", "held: claude has a draft");
        assert_eq!(agent.got(), "", "{file} {options}");
    }
}

#[test]
fn consent_outweighs_bypassed_permissions() {
    let rig = Rig::embedded();
    rig.sh("mkdir .claude");
    rig.write(
        ".claude/settings.json",
        r#"{"crossSessionInbound": "accept"}"#,
    );
    let agent = start(&rig, "a", "--dangerously-skip-permissions");
    agent.tell("w", "done");
    agent.await_got("[watch:w] done");
}

#[test]
fn a_conversation_outside_tmux_is_woken_without_a_hook() {
    let rig = Rig::embedded();
    rig.write(
        "a.sh",
        "env -u TMUX -u TMUX_PANE agent-watch start --name w --when-path go --message done",
    );
    let agent = start(&rig, "a", "--arm");
    rig.write("go", "");
    rig.await_log("w", "its transcript shows it");
    assert_eq!(agent.got(), "[watch:w] done\n");
}
