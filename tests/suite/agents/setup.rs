//! `setup`, in a scratch HOME.

use crate::rig::{Rig, assert_has};

const THEIRS: &str = r#"{
  "theme": "dark",
  "hooks": {
    "Stop": [
      {
        "hooks": [
          {
            "command": "say done"
          }
        ]
      }
    ]
  },
  "a": 1
}
"#;

#[test]
fn it_keeps_other_settings_and_their_link_and_removes_only_its_own() {
    let rig = Rig::embedded();
    rig.write("dotfiles/claude.json", THEIRS);
    rig.sh("mkdir .claude; ln -s ../dotfiles/claude.json .claude/settings.json");
    assert_has(&rig.ok("setup claude --dry-run"), "would update");
    assert_eq!(rig.read("dotfiles/claude.json"), THEIRS);
    rig.ok("setup claude");
    assert_has(&rig.ok("setup claude"), "already set up");
    assert!(rig.path(".claude/settings.json").is_symlink());
    assert_has(&rig.read("dotfiles/claude.json"), "agent-watch hook claude");
    assert_has(
        &rig.read(".claude/skills/agent-watch/SKILL.md"),
        "disable-model-invocation: false",
    );
    rig.ok("setup claude --remove");
    assert_eq!(rig.read("dotfiles/claude.json"), THEIRS);
    assert!(!rig.path(".claude/skills/agent-watch").exists());
}

#[test]
fn crlf_is_kept_and_hooks_go_again_whichever_link_installed_them() {
    let rig = Rig::embedded();
    let theirs = THEIRS.replace('\n', "\r\n");
    rig.write(".claude/settings.json", &theirs);
    rig.sh("ln -s $(command -v agent-watch) aw && ./aw setup claude");
    assert_has(&rig.read(".claude/settings.json"), "/aw hook claude");
    rig.ok("setup claude --remove");
    assert_eq!(rig.read(".claude/settings.json"), theirs);
}

#[test]
fn a_file_that_it_cannot_parse_is_refused_and_nothing_changes() {
    let rig = Rig::embedded();
    for text in ["{ \"a\": 1, }", "[]", "{ \"hooks\": 3 }"] {
        rig.write(".codex/hooks.json", text);
        assert_has(&rig.exits(1, "setup codex").err, "hooks.json");
        assert_eq!(rig.sh("find .codex -type f -exec cat {} +"), text);
    }
}

#[test]
fn each_agents_folder_variable_is_honoured() {
    let rig = Rig::embedded();
    let agents = [
        ("claude", "CLAUDE_CONFIG_DIR", "settings.json"),
        ("codex", "CODEX_HOME", "hooks.json"),
        ("pi", "PI_CODING_AGENT_DIR", "extensions/agent-watch.ts"),
        ("opencode", "OPENCODE_CONFIG_DIR", "plugins/agent-watch.js"),
        ("copilot", "COPILOT_HOME", "hooks/agent-watch.json"),
    ];
    for (agent, variable, wiring) in agents {
        let setup = format!("{variable}=~/moved-{agent} agent-watch setup {agent}");
        rig.sh(&setup);
        assert_has(
            &rig.read(&format!("moved-{agent}/{wiring}")),
            rig.path("bin/agent-watch").to_str().unwrap(),
        );
        assert!(
            rig.path(format!("moved-{agent}/skills/agent-watch/SKILL.md"))
                .exists()
        );
        rig.sh(&format!("{setup} --remove"));
        assert_eq!(
            rig.try_sh(&format!("grep -rl agent-watch moved-{agent}"))
                .out,
            ""
        );
    }
}

#[test]
fn an_agent_with_a_home_of_its_own_keeps_its_settings_there() {
    let rig = Rig::embedded();
    rig.write("moved/.gemini/settings.json", THEIRS);
    let setup = "GEMINI_CLI_HOME=~/moved agent-watch setup gemini";
    rig.sh(setup);
    let settings = rig.read("moved/.gemini/settings.json");
    assert_has(&settings, "agent-watch hook gemini");
    assert_has(&settings, "say done");
    rig.sh(&format!("{setup} --remove"));
    assert_eq!(rig.sh("find moved -type f -exec cat {} +"), THEIRS);
}

#[test]
fn a_hooks_file_of_our_own_goes_unless_the_user_has_added_to_it() {
    let rig = Rig::embedded();
    let file = ".copilot/hooks/agent-watch.json";
    rig.ok("setup copilot");
    rig.ok("setup copilot --remove");
    assert_eq!(rig.sh("find .copilot -type f"), "");
    rig.write(file, THEIRS);
    rig.ok("setup copilot");
    rig.ok("setup copilot --remove");
    assert_eq!(rig.read(file), THEIRS);
}

#[test]
fn a_users_own_profile_can_be_set_up_and_speaks_its_own_dialect() {
    let rig = Rig::embedded();
    assert_has(&rig.exits(2, "setup oracle").err, "possible values");
    rig.settings(
        "[profiles.claude]
        folder = 'moved'
        [profiles.oracle]
        folder = '.oracle'
        conversationVariable = 'ORACLE_CHAT'
        hook = { eventKey = 'on', turnEvent = 'ask', conversationKey = 'chat' }
        setup.hooksFile = 'config.json'
        setup.hooks = [{ events = ['ask'], entry = { command = '{hook}' } }]",
    );
    rig.ok("setup claude");
    assert_has(&rig.read("moved/settings.json"), "hook claude");
    rig.ok("setup oracle");
    assert_has(&rig.ok("doctor"), "oracle hooks");

    rig.sh("ORACLE_CHAT=c1 agent-watch start --name w --when-path / --message m");
    rig.await_state("w", "met");
    let config: serde_json::Value = serde_json::from_str(&rig.read(".oracle/config.json")).unwrap();
    let hook = config["hooks"]["ask"][0]["hooks"][0]["command"]
        .as_str()
        .unwrap();
    let news = rig.sh(&format!(r#"echo '{{"on":"ask","chat":"c1"}}' | {hook}"#));
    assert_has(&news, "[watch:w] m");
}
