//! What every command needs. The costly parts are fetched when first used.

use std::cell::{OnceCell, RefCell};
use std::thread::JoinHandle;

use anyhow::{Context as _, Result, anyhow, bail};

use crate::domain::name::Name;
use crate::domain::profile::Profile;
use crate::domain::settings::{SchedulerChoice, Settings};
use crate::domain::watch::{SchedulerKind, Watch};
use crate::store::Store;
use crate::sys::bus::{Manager, Unreachable};
use crate::sys::lock::Lock;
use crate::sys::paths::{Paths, variable};
use crate::sys::scheduler::{Embedded, SCHEDULER_VARIABLE, Scheduler, Systemd, booted_with_systemd};
use crate::sys::{clock, files};

pub struct Context {
    pub paths: Paths,
    pub settings: Settings,
    pub store: Store,
    profiles: OnceCell<Vec<Profile>>,
    manager: OnceCell<Result<Manager, Unreachable>>,
    errands: RefCell<Vec<JoinHandle<()>>>,
}

impl Context {
    /// Creates nothing: where there is no store yet, an empty one stands in.
    pub fn open() -> Result<Self> {
        Self::at(Paths::find()?)
    }

    pub fn at(paths: Paths) -> Result<Self> {
        let store = if paths.store().exists() { Store::open(&paths.store())? } else { Store::empty()? };
        Ok(Self::with(paths, store))
    }

    pub fn with(paths: Paths, store: Store) -> Self {
        let settings = match files::read_text(&paths.settings()) {
            Ok(text) => text.map_or_else(Settings::default, |text| Settings::parse(&text)),
            Err(error) => Settings { faults: vec![format!("{error:#}")], ..Settings::default() },
        };
        Self {
            paths,
            settings,
            store,
            profiles: OnceCell::new(),
            manager: OnceCell::new(),
            errands: RefCell::default(),
        }
    }

    /// Makes the state folder and the store, unless they are there.
    pub fn make_store(&mut self) -> Result<()> {
        self.paths.make_state_folder()?;
        if self.store.is_stand_in() {
            let (_making, path) = (Lock::new(&self.paths, "make", "store").take()?, self.paths.store());
            if !path.exists() {
                Store::create(&path)?;
            }
            self.store = Store::open(&path)?;
        }
        Ok(())
    }

    pub fn check_settings(&self) -> Result<()> {
        if !self.settings.faults.is_empty() {
            bail!("{}: {}", self.paths.settings().display(), self.settings.faults.join("; "));
        }
        Ok(())
    }

    pub fn profiles(&self) -> &[Profile] {
        self.profiles.get_or_init(|| Profile::all(&self.settings.profiles))
    }

    pub fn manager(&self) -> Result<&Manager, Unreachable> {
        self.manager.get_or_init(|| Manager::connect(&self.paths.runtime)).as_ref().map_err(Clone::clone)
    }

    /// The scheduler for new watches. If it is systemd, that may still be out of reach.
    pub fn chosen_scheduler(&self) -> Result<SchedulerKind> {
        let choice = variable(SCHEDULER_VARIABLE).map(|word| word.parse()).transpose();
        let choice = choice.map_err(|allowed| anyhow!("{SCHEDULER_VARIABLE}: {allowed}"))?;
        Ok(match choice.unwrap_or(self.settings.scheduler) {
            SchedulerChoice::Auto if booted_with_systemd() || self.manager().is_ok() => SchedulerKind::Systemd,
            SchedulerChoice::Systemd => SchedulerKind::Systemd,
            SchedulerChoice::Auto | SchedulerChoice::Embedded => SchedulerKind::Embedded,
        })
    }

    pub fn scheduler(&self, kind: SchedulerKind) -> Result<Box<dyn Scheduler>> {
        Ok(match kind {
            SchedulerKind::Systemd => Box::new(Systemd::new(self.manager()?.clone(), &self.paths)),
            SchedulerKind::Embedded => Box::new(Embedded(self.paths.clone())),
        })
    }

    /// Held by whoever arms, resumes or stops that name.
    pub fn name_lock(&self, name: &Name) -> Lock {
        Lock::new(&self.paths, "name", name)
    }

    pub fn watch_named(&self, name: &Name) -> Result<Watch> {
        let watch = self.store.watch_named(name)?;
        watch.with_context(|| format!("there is no watch named {name}; see `agent-watch list --all`"))
    }

    pub fn log(&self, watch: &Name, text: &str) -> Result<()> {
        self.store.log(watch, clock::now(), text)
    }

    /// Runs something that nothing else should wait for, except the end of this process.
    pub fn in_background(&self, errand: impl FnOnce() + Send + 'static) {
        let mut errands = self.errands.borrow_mut();
        errands.retain(|errand| !errand.is_finished());
        errands.push(std::thread::spawn(errand));
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.errands.take().into_iter().for_each(|errand| drop(errand.join()));
    }
}
