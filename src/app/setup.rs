//! Installs the skill and the hooks of an agent, and takes them out again.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, bail};
use serde_json::{Value, json};

use crate::domain::hooks::{self, Hook};
use crate::domain::profile::Profile;
use crate::domain::word_enum;
use crate::sys::paths::{Paths, variable};
use crate::sys::{agents, files};

const SKILL: &str = include_str!("../../SKILL.md");
const PI_EXTENSION: &str = include_str!("../../assets/pi-extension.ts");
const OPENCODE_PLUGIN: &str = include_str!("../../assets/opencode-plugin.js");
const OUR_MARK: &str = "Installed by agent-watch setup";
/// In seconds: the longest that Claude Code's timer can hold.
const WAIT_LIMIT: u32 = 2_147_483;

word_enum!(Target { Claude = "claude", Codex = "codex", Pi = "pi", Opencode = "opencode" });

/// A file's text before and after; none where there is no such file.
pub struct Change {
    pub path: PathBuf,
    pub old: Option<String>,
    pub new: Option<String>,
}

impl Target {
    pub const ALL: [Self; 4] = [Self::Claude, Self::Codex, Self::Pi, Self::Opencode];

    pub fn folder(self, paths: &Paths) -> PathBuf {
        if self == Self::Opencode {
            return variable("OPENCODE_CONFIG_DIR").map_or_else(|| paths.config_home.join("opencode"), PathBuf::from);
        }
        let profile = Profile::all(&Default::default()).into_iter().find(|profile| profile.name == self.word());
        let variable = |name: &str| if name == "HOME" { paths.home.to_str().map(String::from) } else { variable(name) };
        profile.and_then(|profile| agents::folder(&profile, variable)).expect("a built-in profile has a folder")
    }

    fn hooks(self, program: &str) -> Result<Vec<Hook>> {
        let command = format!("{} hook {self}", shlex::try_quote(program)?);
        let mut hooks = vec![("UserPromptSubmit", json!({ "type": "command", "command": command, "timeout": 10 }))];
        if self == Self::Claude {
            let waiter = json!({
                "type": "command",
                "command": format!("{command} --wait"),
                "asyncRewake": true,
                "rewakeMessage": "A watch has news:",
                "rewakeSummary": "agent-watch",
                "timeout": WAIT_LIMIT,
            });
            // A turn that is interrupted or fails runs no Stop hook, so its waiter must be there already.
            let mut after_arming = waiter.clone();
            after_arming["if"] = json!("Bash(*agent-watch*)");
            hooks.extend(["SessionStart", "UserPromptSubmit", "Stop"].map(|event| (event, waiter.clone())));
            hooks.push(("PostToolUse", after_arming));
        }
        Ok(hooks)
    }

    /// What would change. Nothing is written, so a file that cannot be read refuses the whole.
    pub fn plan(self, paths: &Paths, remove: bool) -> Result<Vec<Change>> {
        let (folder, program) = (self.folder(paths), paths.exe.to_string_lossy());
        let hooks = if remove { Vec::new() } else { self.hooks(&program)? };
        let script = |text: &str| {
            let own_line = format!("const AGENT_WATCH = {};", json!(program));
            (!remove).then(|| text.replace(r#"const AGENT_WATCH = "agent-watch";"#, &own_line))
        };
        let wiring = match self {
            Self::Claude => edit_hooks(folder.join("settings.json"), &hooks)?,
            Self::Codex => edit_hooks(folder.join("hooks.json"), &hooks)?,
            Self::Pi => own_file(folder.join("extensions/agent-watch.ts"), script(PI_EXTENSION), OUR_MARK)?,
            Self::Opencode => own_file(folder.join("plugins/agent-watch.js"), script(OPENCODE_PLUGIN), OUR_MARK)?,
        };
        let skill =
            own_file(folder.join("skills/agent-watch/SKILL.md"), (!remove).then(|| SKILL.into()), "name: agent-watch")?;
        Ok([skill, wiring].into_iter().filter(|change| change.old != change.new).collect())
    }
}

/// A file that is all ours, unless one without our mark has its name.
fn own_file(path: PathBuf, new: Option<String>, mark: &str) -> Result<Change> {
    let old = files::read_text(&path)?;
    match (old.as_ref().is_some_and(|old| !old.contains(mark)), new) {
        (true, Some(_)) => bail!("{} was not written by agent-watch; move it away first", path.display()),
        (true, None) => Ok(Change { path, new: old.clone(), old }),
        (false, new) => Ok(Change { path, old, new }),
    }
}

fn edit_hooks(path: PathBuf, wanted: &[Hook]) -> Result<Change> {
    let old = files::read_text(&path)?;
    let edit = || -> Result<Option<String>> {
        let before: Value =
            serde_json::from_str(old.as_deref().filter(|text| !text.trim().is_empty()).unwrap_or("{}"))?;
        let mut after = before.clone();
        hooks::set(&mut after, wanted).map_err(|cause| anyhow!(cause))?;
        Ok(if after == before { old.clone() } else { Some(serde_json::to_string_pretty(&after)? + "\n") })
    };
    let new = edit()
        .with_context(|| format!("cannot parse {}, so nothing was changed; mend it and try again", path.display()))?;
    Ok(Change { path, old, new })
}

impl Change {
    pub fn apply(&self) -> Result<()> {
        if let Some(text) = &self.new {
            return files::replace_text(&self.path, text);
        }
        fs::remove_file(&self.path).with_context(|| format!("cannot remove {}", self.path.display()))?;
        // The skill's own folder, if nothing else is in it.
        self.path.parent().filter(|folder: &&Path| folder.ends_with("agent-watch")).map(fs::remove_dir);
        Ok(())
    }
}
