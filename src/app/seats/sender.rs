//! Which sender a new watch gets.

use std::path::PathBuf;

use anyhow::{Context as _, Result};

use crate::app::Context;
use crate::sys::files::{find_program, is_executable};
use crate::sys::paths::variable;

const VARIABLE: &str = "MOSAIC_AGENT_SEND";
const FLEETS_OWN: &str = ".config/mosaic/tools/tmux/agent-send.sh";

/// The absolute path of an external sender, or none for the built-in one.
pub fn choose(ctx: &Context, given: Option<&str>) -> Result<Option<PathBuf>> {
    let choices = [
        (given.map(String::from), "--sender"),
        (variable(VARIABLE), VARIABLE),
        (ctx.settings.sender.clone(), "the `sender` setting"),
    ];
    let Some((choice, origin)) = choices.into_iter().find_map(|(choice, origin)| Some((choice?, origin))) else {
        return Ok(Some(ctx.paths.home.join(FLEETS_OWN)).filter(|path| is_executable(path)));
    };
    if choice == "builtin" {
        return Ok(None);
    }
    let path = choice.strip_prefix("~/").map_or_else(|| choice.clone().into(), |rest| ctx.paths.home.join(rest));
    let on_path = || find_program(&choice, &variable("PATH")?).filter(|_| !choice.contains('/'));
    let program = std::path::absolute(path).ok().filter(|path| is_executable(path)).or_else(on_path);
    let refusal = || {
        format!("the sender `{choice}`, from {origin}, is not an executable file; mend it, or pass --sender builtin")
    };
    program.with_context(refusal).map(Some)
}
