//! Conditions and events.

mod builtins;
mod conditions;
mod events;
mod recipes;
mod traps;
mod verdicts;
