//! The outside world: systemd, tmux, processes, files and the desktop.

pub mod agents;
pub mod bell;
pub mod bus;
pub mod caller;
pub mod claude;
pub mod clock;
pub mod codex;
pub mod desktop;
pub mod environment;
pub mod files;
pub mod handshake;
pub mod lock;
pub mod meta;
pub mod occupant;
pub mod paths;
pub mod post;
pub mod process;
pub mod reaper;
pub mod role;
pub mod run;
pub mod scheduler;
pub mod sender;
pub mod shell;
pub mod source;
pub mod tmux;
pub mod wait;
