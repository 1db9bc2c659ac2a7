//! Transient units of the user's systemd manager.

use std::collections::HashSet;
use std::os::unix::fs::symlink;

use anyhow::{Result, bail};
use zbus::zvariant::Value;

use super::{Job, SEAT_VARIABLE, Scheduler, environment};
use crate::domain::condition::Condition;
use crate::domain::digest::Digest;
use crate::domain::name::Name;
use crate::domain::time::{MINUTE, Millis, SECOND};
use crate::domain::watch::{SchedulerKind, Watch, WatchId};
use crate::sys::bus::{Manager, Properties, Unit, is_refusal};
use crate::sys::clock;
use crate::sys::paths::Paths;
use crate::sys::role::Role;

/// A dash would make it the child of another slice.
const SLICE: &str = "agentwatch.slice";
/// A follower gives its command two seconds before it kills it.
const STOP_TIMEOUT: Millis = 5 * SECOND;

pub struct Systemd {
    pub manager: Manager,
    paths: Paths,
    /// Tells this store's units from those of another `XDG_STATE_HOME`.
    store_tag: String,
}

fn micros(span: Millis) -> u64 {
    span as u64 * 1000
}

fn timer_name(name: &Name) -> String {
    format!("agent-watch-{name}.timer")
}

fn service_name(name: &Name) -> String {
    format!("agent-watch-{name}.service")
}

impl Systemd {
    pub fn new(manager: Manager, paths: &Paths) -> Self {
        let state = paths.state().canonicalize().unwrap_or_else(|_| paths.state());
        let store_tag = format!("of store {})", Digest::of(state.as_os_str().as_encoded_bytes()));
        Self { manager, paths: paths.clone(), store_tag }
    }

    /// It has the id, so that a listing shows which arming of a name a unit belongs to.
    fn description(job: &Job) -> String {
        format!("agent-watch {} (watch {} ", job.name, job.id)
    }

    fn unit(description: String) -> Properties<'static> {
        vec![("Description", description.into()), ("CollectMode", "inactive-or-failed".into())]
    }

    /// A reload misreads a program's path that has a blank, a quote, `$` or `;`, so a link stands in for it.
    fn program(&self) -> Result<String> {
        let path = self.paths.exe.to_string_lossy();
        if path.chars().all(|c| c.is_alphanumeric() || "/._-+@".contains(c)) {
            return Ok(path.into());
        }
        let link = self.paths.runtime.join(format!("agent-watch-{}", Digest::of(&*path)));
        match symlink(&self.paths.exe, &link) {
            Err(error) if !link.is_symlink() => bail!("cannot make the link {}: {error}", link.display()),
            _ => Ok(link.to_string_lossy().into()),
        }
    }

    fn service(
        &self,
        role: Role,
        description: String,
        variables: impl IntoIterator<Item = (&'static str, String)>,
    ) -> Result<Properties<'static>> {
        let variables = environment(&self.paths, SchedulerKind::Systemd.word(), variables);
        let variables: Vec<_> = variables.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let start = vec![(self.program()?, role.arguments().to_vec(), false)];
        let mut properties = Self::unit(description);
        properties.extend([
            ("ExecStart", Value::from(start)),
            ("Environment", variables.into()),
            ("Slice", SLICE.into()),
            // Otherwise a child that ignores TERM holds the unit for 90 s.
            ("KillMode", "mixed".into()),
            ("TimeoutStopUSec", micros(STOP_TIMEOUT).into()),
        ]);
        Ok(properties)
    }

    fn start_units(&self, watch: &Watch) -> Result<()> {
        let job = Job::of(watch);
        let description = Self::description(&job) + &self.store_tag;
        let mut service = self.service(Role::of(watch), description.clone(), job.variables())?;
        let Some(condition) = watch.spec.condition() else {
            return self.manager.start_transient(&service_name(&job.name), &service, &[]);
        };
        service.extend([
            ("Type", Value::from("oneshot")),
            ("StartLimitIntervalUSec", 0_u64.into()),
            // A backstop: the tick itself kills a slow probe, and a poke may add a second one.
            ("TimeoutStartUSec", micros(2 * condition.probe_timeout + 2 * MINUTE).into()),
        ]);
        let timer = Self::timer(description, condition, watch.spec.deadline());
        self.manager.start_transient(&timer_name(&job.name), &timer, &[(&service_name(&job.name), &service)])
    }

    fn timer(description: String, condition: &Condition, deadline: Millis) -> Properties<'static> {
        // OnStartupSec has long passed, so it fires now. OnActiveSec would fire again on a reload.
        let monotonic = vec![("OnStartupSec", 1), ("OnUnitInactiveSec", micros(condition.interval))];
        let calendar = vec![("OnCalendar", format!("@{}", (deadline + SECOND - 1) / SECOND))];
        let mut properties = Self::unit(description);
        properties.extend([
            ("TimersMonotonic", Value::from(monotonic)),
            ("TimersCalendar", calendar.into()),
            // The default is a minute.
            ("AccuracyUSec", 1000_u64.into()),
            ("RemainAfterElapse", false.into()),
        ]);
        properties
    }

    /// The timer comes first, so that stopping them in order starts no further tick.
    fn units_named(&self, name: &Name) -> Result<Vec<Unit>> {
        let mut units = self.manager.units(&[&timer_name(name), &service_name(name)])?;
        units.sort_by_key(|unit| !unit.name.ends_with(".timer"));
        Ok(units)
    }

    /// Stops the units of a name that `chosen` picks, until they are gone.
    fn clear(&self, name: &Name, chosen: impl Fn(&Unit) -> bool) -> Result<()> {
        let stop_them = || -> Result<bool> {
            let units: Vec<_> = self.units_named(name)?.into_iter().filter(&chosen).collect();
            units.iter().try_for_each(|unit| self.manager.stop(&unit.name))?;
            Ok(units.is_empty())
        };
        let mut gone = Ok(false);
        clock::within(STOP_TIMEOUT + 2 * SECOND, || {
            gone = stop_them();
            !matches!(gone, Ok(false))
        });
        if !gone? {
            bail!("the units of {name} do not stop; see `systemctl --user status {}`", service_name(name));
        }
        Ok(())
    }
}

impl Scheduler for Systemd {
    fn schedule(&self, watch: &Watch) -> Result<()> {
        match self.start_units(watch) {
            Err(error) if is_refusal(&error, "UnitExists") => {}
            started => return started,
        }
        let name = &watch.name;
        if self.units_named(name)?.iter().any(|unit| unit.active && !unit.description.ends_with(&self.store_tag)) {
            bail!("the unit name agent-watch-{name} is in use by a watch of another state folder; choose another name");
        }
        // What an earlier arming left, such as its last tick.
        self.clear(name, |_| true)?;
        self.start_units(watch)
    }

    fn kick(&self, job: &Job) -> Result<()> {
        self.manager.start(&service_name(&job.name))
    }

    fn retire(&self, job: &Job) -> Result<()> {
        // While this tick runs its name is taken, so the timer cannot be a later watch's.
        self.manager.stop(&timer_name(&job.name))
    }

    fn remove(&self, job: &Job) -> Result<()> {
        let description = Self::description(job);
        self.clear(&job.name, |unit| unit.description.starts_with(&description))
    }

    fn running(&self, watches: &[&Watch]) -> Result<HashSet<WatchId>> {
        // Listing costs the manager time for each unit, and the services of timers say nothing.
        let followers = watches.iter().filter(|watch| Role::of(watch) == Role::Follow);
        let followers: Vec<_> = followers.map(|watch| service_name(&watch.name)).collect();
        let patterns: Vec<_> = followers.iter().map(String::as_str).chain(["agent-watch-*.timer"]).collect();
        let units = self.manager.units(&patterns)?;
        let id = |unit: &Unit| unit.description.split_once("(watch ")?.1.split(' ').next()?.parse().ok();
        Ok(units.iter().filter(|unit| unit.active).filter_map(id).collect())
    }

    fn start_courier(&self, seat: &str) -> Result<()> {
        let description = format!("agent-watch courier for seat {seat}");
        let mut service = self.service(Role::Courier, description, [(SEAT_VARIABLE, seat.into())])?;
        service.push(("Restart", "on-abnormal".into()));
        // No watch's name has a dot. The name is new each time, as the last courier may still be leaving.
        let name = format!("agent-watch-courier.{seat}.{}.{}.service", std::process::id(), clock::awake());
        match self.manager.start_transient(&name, &service, &[]) {
            Err(error) if !is_refusal(&error, "UnitExists") => Err(error),
            _ => Ok(()),
        }
    }
}
