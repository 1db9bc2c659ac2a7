//! The command line: one file for each command.

mod add;
mod arming;
mod chips;
mod doctor;
mod hook;
mod inbox;
mod jobs;
mod lines;
mod list;
mod log;
mod manual;
mod meta;
mod output;
mod screen;
mod setup;
mod start;
mod status;
mod tidy;
mod view;

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::app::Context;
use crate::domain::text::printable;
use crate::store::{self, Shelf};
use crate::sys::bus::Unreachable;
use crate::sys::paths::Paths;
use crate::sys::role::RUN;

const TROUBLE: u8 = 3;
const BUS_UNREACHABLE: u8 = 6;

/// Wake a coding agent, or a person, when a condition is met or a line appears in a log.
///
/// With no command it shows every watch: live on a terminal, and as a list elsewhere.
#[derive(Parser)]
#[command(
    name = "agent-watch",
    version,
    max_term_width = 110,
    after_help = "\
Examples:
  agent-watch start --name built --when 'test -e /tmp/done' --message 'go on'
  agent-watch add --file server.log --pattern 'ERROR|Traceback' --wake

Exit codes: 0 done, 1 refused or failed, 2 bad usage, 3 `status` found trouble,
6 the systemd user bus does not answer."
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    Start(Box<start::Start>),
    Add(Box<add::Add>),
    List(list::List),
    Status(status::Status),
    Log(log::Log),
    /// Show the kept matches of a line watch, oldest first
    #[command(after_help = "Example:\n  agent-watch matches server-log -n 10")]
    Matches(lines::Lines),
    /// Show the raw tail of a line watch's source, to see why nothing matched
    #[command(after_help = "Example:\n  agent-watch logs server-log -n 10")]
    Logs(lines::Lines),
    Inbox(inbox::Inbox),
    Poke(tidy::Poke),
    Stop(tidy::Stop),
    Clear(tidy::Clear),
    Resume(tidy::Resume),
    Chips(chips::Chips),
    Doctor(doctor::Doctor),
    Setup(setup::Setup),
    Hook(hook::Hook),
    Meta(meta::Meta),
    Completions(manual::Completions),
    Man(manual::Man),
}

pub fn run() -> Result<ExitCode> {
    let words: Vec<_> = std::env::args_os().skip(1).take(2).collect();
    let command = match &words[..] {
        [first, role] if first == RUN => return jobs::run(&role.to_string_lossy()).map(|()| ExitCode::SUCCESS),
        [first, ..] if first == "hook" => return Ok(hook::Hook::parse_leniently().run()),
        _ => Cli::parse().command,
    };
    let on_terminal = || std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    match command {
        Some(Command::Start(command)) => return command.run(),
        Some(Command::Status(command)) => return command.run(&context()?),
        Some(Command::Doctor(command)) => return command.run(),
        Some(Command::Hook(command)) => return Ok(command.run()),
        Some(Command::Add(command)) => command.run(),
        Some(Command::List(command)) => command.run(&context()?),
        Some(Command::Log(command)) => command.run(&context()?),
        Some(Command::Matches(command)) => command.run(&context()?, Shelf::Matches),
        Some(Command::Logs(command)) => command.run(&context()?, Shelf::Raw),
        Some(Command::Inbox(command)) => command.run(&mut context()?),
        Some(Command::Poke(command)) => command.run(&context()?),
        Some(Command::Stop(command)) => command.run(&context()?),
        Some(Command::Clear(command)) => command.run(&context()?),
        Some(Command::Resume(command)) => command.run(&context()?),
        Some(Command::Chips(command)) => command.run(),
        Some(Command::Setup(command)) => command.run(),
        Some(Command::Meta(command)) => command.run(&context()?),
        Some(Command::Completions(command)) => command.run(),
        Some(Command::Man(command)) => command.run(),
        None if on_terminal() => screen::run(&context()?),
        None => list::List::default().run(&context()?),
    }
    .map(|()| ExitCode::SUCCESS)
}

/// For commands that a broken settings file must not stop.
fn context() -> Result<Context> {
    let ctx = Context::open()?;
    if let Err(fault) = ctx.check_settings() {
        output::warn(fault);
    }
    Ok(ctx)
}

pub fn fail(error: &anyhow::Error) -> ExitCode {
    let remedy = store::remedy(error).zip(Paths::find().ok());
    let remedy = remedy.map(|(remedy, paths)| format!(". The store {} {remedy}", paths.store().display()));
    output::complain(&printable(&format!("{error:#}{}", remedy.unwrap_or_default())));
    if error.is::<Unreachable>() { BUS_UNREACHABLE.into() } else { ExitCode::FAILURE }
}

#[test]
fn every_help_has_an_example() {
    let cli = <Cli as clap::CommandFactory>::command();
    cli.clone().debug_assert();
    for command in cli.get_subcommands().chain([&cli]) {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        assert!(help.contains("Example") && help.contains("agent-watch"), "{}", command.get_name());
    }
}
