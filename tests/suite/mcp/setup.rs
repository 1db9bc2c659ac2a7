//! `setup --mcp`.

use serde_json::{Value, json};

use crate::rig::{Rig, assert_has, assert_lacks};

const TOOLS: [&str; 5] = ["watch", "watch_pr", "list", "inbox", "stop"];

fn json_in(rig: &Rig, file: &str) -> Value {
    serde_json::from_str(&rig.read(file)).unwrap()
}

#[test]
fn the_server_and_just_its_tools_join_a_users_json() {
    let rig = Rig::embedded();
    let state = json!({ "theme": "dark", "mcpServers": { "mine": { "command": "x" } } });
    let permissions = json!({ "allow": ["Bash(ls)"], "deny": [] });
    rig.write(".claude.json", format!("\u{feff}{state}"));
    let settings = json!({ "permissions": permissions });
    rig.write(".claude/settings.json", settings.to_string());
    assert_has(&rig.ok("setup claude --mcp --dry-run"), "would allow");
    assert_lacks(&rig.read(".claude.json"), "agent-watch");

    assert_has(&rig.ok("setup claude --mcp"), &TOOLS.join(", "));
    let server = &json_in(&rig, ".claude.json")["mcpServers"]["agent-watch"];
    assert_eq!(server["command"], json!(rig.path("bin/agent-watch")));
    assert_eq!(server["args"], json!(["mcp"]));
    let mut allowed = vec!["Bash(ls)".to_owned()];
    allowed.extend(TOOLS.map(|tool| format!("mcp__agent-watch__{tool}")));
    let installed = json_in(&rig, ".claude/settings.json");
    assert_eq!(installed["permissions"]["allow"], json!(allowed));
    assert!(installed["hooks"].is_object());
    assert_has(&rig.ok("setup claude --mcp"), "already set up");
    assert_has(&rig.ok("setup claude"), "already set up");

    rig.ok("setup claude --mcp --remove");
    assert_eq!(json_in(&rig, ".claude.json"), state);
    let left = json!({ "permissions": permissions, "hooks": installed["hooks"] });
    assert_eq!(json_in(&rig, ".claude/settings.json"), left);

    rig.ok("setup claude --mcp");
    rig.ok("setup claude --remove");
    assert_eq!(json_in(&rig, ".claude.json"), state);
    assert_eq!(json_in(&rig, ".claude/settings.json"), settings);
}

#[test]
fn a_moved_folder_gets_every_file() {
    let rig = Rig::embedded();
    rig.sh("CLAUDE_CONFIG_DIR=~/moved agent-watch setup claude --mcp");
    assert_has(&rig.read("moved/.claude.json"), "agent-watch");
    assert!(!rig.path(".claude.json").exists());
}

#[test]
fn a_users_toml_keeps_its_comments() {
    let rig = Rig::embedded();
    let file = ".codex/config.toml";
    let own =
        "# Mine\nmodel = 'a'  # why\n\n[mcp_servers.mine]\ncommand = 'x'\n\n# Last\n[tui]\nx = 1\n";
    rig.write(file, own);
    rig.ok("setup codex --mcp");
    let config: Value = toml::from_str(&rig.read(file)).unwrap();
    let tools = config["mcp_servers"]["agent-watch"]["tools"]
        .as_object()
        .unwrap();
    assert!(tools.keys().eq(TOOLS));
    assert_eq!(tools["stop"], json!({ "approval_mode": "approve" }));

    let tuned = rig
        .read(file)
        .replace("args =", "enabled = false # mine\nargs =");
    rig.write(file, &tuned);
    assert_has(&rig.ok("setup codex --mcp"), "already set up");
    rig.ok("setup codex --mcp --remove");
    assert_eq!(rig.read(file), own);
    assert_has(&rig.ok("setup codex --mcp --remove"), "not registered");
}

#[test]
fn nothing_is_changed_if_a_file_is_faulty_or_the_conversation_cannot_be_known() {
    let rig = Rig::embedded();
    for text in ["{ // comment\n}", "[]", r#"{"mcpServers": 1}"#] {
        rig.write(".claude.json", text);
        assert_has(&rig.exits(1, "setup claude --mcp").err, ".claude.json");
        assert_eq!(rig.read(".claude.json"), text);
        assert_has(&rig.ok("setup claude --remove"), "nothing is installed");
    }
    assert_has(&rig.exits(1, "setup pi --mcp").err, "conversation");
    assert!(!rig.path(".claude").exists() && !rig.path(".pi").exists());
}

#[test]
fn values_that_only_javascript_can_hold_stay_as_they_are() {
    let rig = Rig::embedded();
    let values = [
        r#""cut \ud83d""#,
        "1.6546357499999997",
        "12345678901234567890123",
        "1e999",
    ];
    rig.write(
        ".claude.json",
        format!(r#"{{"mcpServers": {{"mine": [{}]}}}}"#, values.join(", ")),
    );
    for words in ["setup claude --mcp", "setup claude --mcp --remove"] {
        assert_has(&rig.ok(words), ".claude.json");
        assert_has(&rig.read(".claude.json"), &values.join(", "));
    }
}

#[test]
#[ignore = "needs root: run scripts/test"]
fn a_file_keeps_its_owner_and_its_mount_or_nothing_changes() {
    let rig = Rig::embedded();
    rig.sh("echo {} | tee .claude.json > outside; chown 123:456 .claude.json");
    let mounted = |options: &str| {
        rig.try_sh(&format!(
            "unshare --mount sh -c 'mount --bind {options} outside .claude.json; agent-watch \
             setup claude --mcp'"
        ))
    };
    assert_has(&mounted("-o ro").err, "nothing was changed");
    assert_eq!(rig.sh("find .claude -type f"), "");
    assert_eq!(mounted("").code, Some(0));
    assert_has(&rig.read("outside"), "agent-watch");

    rig.ok("setup claude --mcp");
    assert_has(&rig.read(".claude.json"), "agent-watch");
    assert_eq!(rig.sh("stat -c %u:%g .claude.json"), "123:456\n");
}
