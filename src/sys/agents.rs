//! Which processes are agents.

use std::path::{Path, PathBuf};

use super::process::Process;
use crate::domain::profile::Profile;

const INTERPRETERS: [&str; 6] = ["node", "nodejs", "bun", "deno", "python", "ruby"];

#[derive(Clone, Debug)]
pub struct Agent<'a> {
    pub profile: &'a Profile,
    pub process: Process,
}

/// `claude` for `/opt/bin/claude.exe`, and `bash` for a login shell's `-bash`.
pub fn program_name(argument: &str) -> &str {
    let file = argument.rsplit('/').next().unwrap_or_default().trim_start_matches(['-', '.']);
    file.split(['.', ' ']).next().unwrap_or_default()
}

impl<'a> Agent<'a> {
    /// By the name of the program, or of the script if the program is an interpreter.
    pub fn recognise(process: &Process, profiles: &'a [Profile]) -> Option<Self> {
        let arguments = process.arguments();
        let program = arguments.first().map_or("", |first| program_name(first));
        let interprets = INTERPRETERS.contains(&program.trim_end_matches(|c: char| c.is_ascii_digit()));
        let script = arguments.iter().skip(1).find(|argument| !argument.starts_with('-')).filter(|_| interprets);
        let names = [program, program_name(&process.comm), script.map_or("", |script| program_name(script))];
        let runs = |command: &String| !program_name(command).is_empty() && names.contains(&program_name(command));
        let profile = profiles.iter().find(|profile| profile.commands.iter().any(runs))?;
        Some(Self { profile, process: process.clone() })
    }

    /// A server runs the commands of many conversations, with the variables of whoever started it.
    pub fn is_server(&self) -> bool {
        self.process.arguments().iter().any(|argument| self.profile.server_arguments.contains(argument))
    }

    /// Its settings folder, by its own environment.
    pub fn folder(&self) -> Option<PathBuf> {
        folder(self.profile, |name| self.process.variable(name))
    }

    pub fn status(&self) -> Option<String> {
        let file = self.profile.status_file.as_ref()?.replace("{pid}", &self.process.id.pid.to_string());
        std::fs::read_to_string(self.folder()?.join(file)).ok()
    }
}

/// The settings folder of an agent that has these variables.
pub fn folder(profile: &Profile, variable: impl Fn(&str) -> Option<String>) -> Option<PathBuf> {
    let moved = profile.folder_variable.as_deref().and_then(&variable).map(PathBuf::from);
    moved.or_else(|| Some(Path::new(&variable("HOME")?).join(profile.folder.as_ref()?)))
}
