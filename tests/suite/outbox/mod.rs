//! How a notice is handed over, by each route.

mod agent_prompts;
mod bounds;
mod desktop;
mod inbox_socket;
mod panes;
mod pasting;
mod queue;
mod senders;
