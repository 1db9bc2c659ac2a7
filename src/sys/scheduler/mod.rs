//! What starts ticks, followers and couriers.

mod embedded;
pub mod supervisor;
mod systemd;

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};

pub use embedded::Embedded;
pub use systemd::Systemd;

use super::paths::{Paths, variable};
use super::role::RUN;
use crate::domain::name::Name;
use crate::domain::watch::{Watch, WatchId};

pub trait Scheduler {
    /// Starts the ticks of a condition, or the follower of any other watch.
    fn schedule(&self, watch: &Watch) -> Result<()>;
    /// Asks for a tick now. If one is running, nothing more may come of it.
    fn kick(&self, job: &Job) -> Result<()>;
    /// Called by a tick: there are to be no more.
    fn retire(&self, job: &Job) -> Result<()>;
    /// Ends all that runs for the watch, and waits for that.
    fn remove(&self, job: &Job) -> Result<()>;
    /// Which of these watches it is still running.
    fn running(&self, watches: &[&Watch]) -> Result<HashSet<WatchId>>;
    fn start_courier(&self, seat: &str) -> Result<()>;
}

pub fn booted_with_systemd() -> bool {
    Path::new("/run/systemd/system").is_dir()
}

/// Unless the user lingers, the manager ends at the last logout, and its transient units with it.
pub fn logout_warning() -> Option<&'static str> {
    let user = variable("USER").or_else(|| variable("LOGNAME"));
    let lingers = user.is_some_and(|user| Path::new("/var/lib/systemd/linger").join(user).exists());
    (!lingers).then_some("watches end at logout, as lingering is off; to keep them, run `loginctl enable-linger`")
}

// Live units and supervisors start later releases with these variables.
const ID_VARIABLE: &str = "AGENT_WATCH_ID";
const NAME_VARIABLE: &str = "AGENT_WATCH_NAME";
pub const SEAT_VARIABLE: &str = "AGENT_WATCH_SEAT";
pub const SCHEDULER_VARIABLE: &str = "AGENT_WATCH_SCHEDULER";

/// One arming of a watch, as its scheduler knows it.
pub struct Job {
    pub id: WatchId,
    pub name: Name,
}

impl Job {
    pub fn of(watch: &Watch) -> Self {
        Self { id: watch.id, name: watch.name.clone() }
    }

    /// The job that this process was started for.
    pub fn own() -> Result<Self> {
        Ok(Self { id: given(ID_VARIABLE)?, name: given(NAME_VARIABLE)? })
    }

    fn variables(&self) -> [(&'static str, String); 2] {
        [(ID_VARIABLE, self.id.to_string()), (NAME_VARIABLE, self.name.to_string())]
    }
}

/// A variable that a scheduler has set for this process.
pub fn given<T: std::str::FromStr>(name: &str) -> Result<T> {
    let value = variable(name).and_then(|value| value.parse().ok());
    value.with_context(|| format!("{name} is not set; only a scheduler runs `{RUN}`"))
}

type Variables = Vec<(&'static str, String)>;

fn environment(paths: &Paths, scheduler: &str, own: impl IntoIterator<Item = (&'static str, String)>) -> Variables {
    let places = paths.variables().map(|(name, path)| (name, path.to_string_lossy().into_owned()));
    places.into_iter().chain([(SCHEDULER_VARIABLE, scheduler.into())]).chain(own).collect()
}
