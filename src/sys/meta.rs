//! The meta-watch: installed units that run the sweep every minute.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::bus::Manager;
use super::paths::Paths;
use super::{clock, files};
use crate::domain::time::{MINUTE, Millis, Uptime};
use crate::domain::word_enum;

const TIMER: &str = "agent-watch-meta.timer";
const SERVICE: &str = "agent-watch-meta.service";
/// The minute until a sweep is due, and three more.
const OVERDUE: Millis = 4 * MINUTE;

type Changes = Vec<(String, String, String)>;

word_enum!(Meta { Absent = "absent", Alive = "alive", Dead = "dead", Unknown = "unknown" });

fn unit_file(paths: &Paths, unit: &str) -> PathBuf {
    paths.config_home.join("systemd/user").join(unit)
}

fn heartbeat(paths: &Paths) -> PathBuf {
    paths.run().join("meta-heartbeat")
}

/// One word of a unit file, from which nothing is expanded.
fn quoted(text: &str) -> String {
    let escaped = text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('%', "%%");
    format!("\"{escaped}\"")
}

/// The shipped service, pointed at this program and these folders.
fn service_text(paths: &Paths) -> String {
    let variables = paths.variables().map(|(name, path)| quoted(&format!("{name}={}", path.display())));
    let start = format!("Environment={}\nExecStart=@{}", variables.join(" "), quoted(&paths.exe.to_string_lossy()));
    include_str!("../../units/agent-watch-meta.service").replace("ExecStart=@%h/.cargo/bin/agent-watch", &start)
}

pub fn is_installed(paths: &Paths) -> bool {
    unit_file(paths, TIMER).exists()
}

pub fn install(paths: &Paths, manager: &Manager) -> Result<()> {
    let (service, timer) = (unit_file(paths, SERVICE), unit_file(paths, TIMER));
    files::replace_text(&service, &service_text(paths))?;
    files::replace_text(&timer, include_str!("../../units/agent-watch-meta.timer"))?;
    // By path, as the manager may have another XDG_CONFIG_HOME; it then links them.
    let units = [service.to_string_lossy(), timer.to_string_lossy()];
    manager.call::<(bool, Changes)>("EnableUnitFiles", &(&units[..], false, true))?;
    manager.call::<()>("Reload", &())?;
    manager.start(TIMER)?;
    manager.start(SERVICE)
}

pub fn remove(paths: &Paths, manager: &Manager) -> Result<()> {
    for unit in [TIMER, SERVICE] {
        manager.stop(unit)?;
        if unit_file(paths, unit).exists() {
            manager.call::<Changes>("DisableUnitFiles", &(&[unit][..], false))?;
            fs::remove_file(unit_file(paths, unit))?;
        }
    }
    let _ = fs::remove_file(heartbeat(paths));
    manager.call("Reload", &())
}

/// Notes that a sweep has run to its end.
pub fn beat(paths: &Paths) -> Result<()> {
    files::replace_text(&heartbeat(paths), &serde_json::to_string(&clock::uptime())?)
}

/// For a meta-watch that is installed.
pub fn state(paths: &Paths, manager: &Manager) -> Result<Meta> {
    let Some(timer) = manager.units(&[TIMER])?.pop().filter(|timer| timer.active) else {
        return Ok(Meta::Dead);
    };
    let now = clock::uptime();
    let started = u64::try_from(manager.property(&timer, "ActiveEnterTimestampMonotonic")?)? as Millis / 1000;
    let beat = fs::read(heartbeat(paths)).ok().and_then(|json| serde_json::from_slice::<Uptime>(&json).ok());
    let silence = beat.and_then(|beat| now.since(beat)).unwrap_or(Millis::MAX).min(now.awake - started);
    Ok(if silence > OVERDUE { Meta::Dead } else { Meta::Alive })
}
