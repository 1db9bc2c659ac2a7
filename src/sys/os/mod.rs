//! Linux itself: clocks, files, processes, signals and the desktop.

pub mod backwards;
pub mod changes;
pub mod clock;
pub mod confinement;
pub mod desktop;
pub mod files;
pub mod host;
pub mod inheritance;
pub mod inotify_share;
pub mod lock_holder;
pub mod lookup;
pub mod memory;
pub mod name_service;
pub mod output;
pub mod pipelines;
pub mod ports;
pub mod process;
pub mod program;
pub mod reaper;
pub mod run;
pub mod shell;
pub mod signals;
pub mod surroundings;
pub mod variables;
pub mod wait;
pub mod writers;
