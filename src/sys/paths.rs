//! Where things are kept.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use etcetera::base_strategy::{BaseStrategy, Xdg};

#[derive(Clone, Debug)]
pub struct Paths {
    pub home: PathBuf,
    pub state_home: PathBuf,
    pub config_home: PathBuf,
    pub runtime: PathBuf,
    /// This program, noted at its start: after an upgrade the path leads to the new one.
    pub exe: PathBuf,
}

impl Paths {
    pub fn find() -> Result<Self> {
        let xdg = Xdg::new().context("cannot find the home folder; set HOME")?;
        let uid = rustix::process::getuid().as_raw();
        let exe = std::env::current_exe()?;
        let replaced = exe.to_str().and_then(|path| path.strip_suffix(" (deleted)"));
        Ok(Self {
            home: xdg.home_dir().into(),
            state_home: xdg.state_dir().expect("XDG has a state folder"),
            config_home: xdg.config_dir(),
            runtime: xdg.runtime_dir().unwrap_or_else(|| format!("/run/user/{uid}").into()),
            exe: replaced.map_or_else(|| exe.clone(), PathBuf::from),
        })
    }

    pub fn state(&self) -> PathBuf {
        self.state_home.join("agent-watch")
    }

    pub fn store(&self) -> PathBuf {
        self.state().join("store.db")
    }

    pub fn settings(&self) -> PathBuf {
        self.config_home.join("agent-watch/config.toml")
    }

    /// Locks, pipes and sockets.
    pub fn run(&self) -> PathBuf {
        self.state().join("run")
    }

    pub fn make_state_folder(&self) -> Result<()> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(self.run());
        made.with_context(|| format!("cannot make the state folder {}", self.state().display()))
    }

    /// The variables that lead another process to the same places.
    pub fn variables(&self) -> [(&'static str, &Path); 4] {
        [
            ("HOME", &self.home),
            ("XDG_STATE_HOME", &self.state_home),
            ("XDG_CONFIG_HOME", &self.config_home),
            ("XDG_RUNTIME_DIR", &self.runtime),
        ]
    }
}

/// A variable of this process, unless it is empty.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
