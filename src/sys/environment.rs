//! The caller's variables that are stored with a watch.

use super::paths::{Paths, variable};
use super::shell::SYSTEM_PATH;
use super::{codex, desktop};
use crate::domain::seat::{CRON_VARIABLES, Environment};

pub fn of_caller(paths: &Paths) -> Environment {
    let defaults = [("HOME", paths.home.to_string_lossy().into_owned()), ("PATH", SYSTEM_PATH.into())];
    let names = CRON_VARIABLES.into_iter().chain(["TMUX_TMPDIR", codex::HOME_VARIABLE, desktop::BUS_VARIABLE]);
    let own = names.filter_map(|name| Some((name, variable(name)?)));
    defaults.into_iter().chain(own).map(|(name, value)| (name.into(), value)).collect()
}
