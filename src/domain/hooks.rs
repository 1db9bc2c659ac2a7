//! Our entries among the hooks of a Claude Code or Codex settings file.

use serde_json::{Map, Value, json};

/// An event's name, and the hook to run on it.
pub type Hook = (&'static str, Value);

fn is_ours(hook: &Value) -> bool {
    let words = hook["command"].as_str().and_then(shlex::split).unwrap_or_default();
    let is_program = |path: &str| path.rsplit('/').next().is_some_and(|file| file.starts_with("agent-watch"));
    matches!(&words[..], [program, command, ..] if is_program(program) && command == "hook")
}

/// Drops what `prune` empties, and keeps what was empty before.
fn emptied(list: &mut Value, prune: impl FnOnce(&mut Vec<Value>)) -> bool {
    list.as_array_mut().filter(|list| !list.is_empty()).is_some_and(|list| {
        prune(list);
        list.is_empty()
    })
}

/// Makes `wanted` our only hooks. All else keeps its place, and so does a hook that is already right.
pub fn set(settings: &mut Value, wanted: &[Hook]) -> Result<(), String> {
    let settings = settings.as_object_mut().ok_or("it does not hold a JSON object")?;
    let was_empty = settings.get("hooks") == Some(&json!({}));
    let events = settings.entry("hooks").or_insert(json!({})).as_object_mut().ok_or("`hooks` is not an object")?;
    for (event, hook) in wanted {
        let groups = events.entry(*event).or_insert(json!([])).as_array_mut();
        let groups = groups.ok_or(format!("`hooks.{event}` is not an array"))?;
        if !groups.iter().filter_map(|group| group["hooks"].as_array()).any(|hooks| hooks.contains(hook)) {
            groups.push(json!({ "hooks": [hook] }));
        }
    }
    remove_unwanted(events, wanted);
    if events.is_empty() && !was_empty {
        settings.shift_remove("hooks");
    }
    Ok(())
}

fn remove_unwanted(events: &mut Map<String, Value>, wanted: &[Hook]) {
    events.retain(|event, groups| {
        let stays = |hook: &Value| !is_ours(hook) || wanted.iter().any(|(on, own)| on == event && own == hook);
        let goes = |group: &mut Value| group.get_mut("hooks").is_some_and(|all| emptied(all, |all| all.retain(stays)));
        !emptied(groups, |groups| groups.retain_mut(|group| !goes(group)))
    });
}

#[test]
fn only_our_own_hooks_come_and_go() {
    let theirs = json!({ "command": "echo agent-watch hook" });
    let before = json!({ "z": 1, "hooks": { "Stop": [{ "hooks": [theirs] }], "Idle": [] }, "a": 2 });
    let ours = |path: &str| ["Stop", "Start"].map(|event| (event, json!({ "command": format!("{path} hook") })));
    let mut settings = before.clone();
    for path in ["/old/agent-watch", "'/a b/agent-watch'", "'/a b/agent-watch'"] {
        set(&mut settings, &ours(path)).unwrap();
        assert_eq!(settings.to_string().matches("/agent-watch").count(), 2);
    }
    set(&mut settings, &[]).unwrap();
    assert_eq!(settings.to_string(), before.to_string());
}
