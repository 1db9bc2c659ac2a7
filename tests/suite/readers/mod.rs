//! Hooks, plugins and `wait`, which fetch notices themselves.

mod hooks;
mod plugins;
mod waiting;
