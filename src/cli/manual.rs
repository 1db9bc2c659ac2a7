//! Shell completions and the man page, both made from the clap types.

use anyhow::Result;
use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::{Cli, output};

/// Print the completions for a shell
#[derive(Args)]
#[command(
    after_help = "Example:\n  agent-watch completions bash > ~/.local/share/bash-completion/completions/agent-watch"
)]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "agent-watch", &mut script);
        output::print(&String::from_utf8(script)?)
    }
}

/// Print the man page, or write one for each command into a folder
#[derive(Args)]
#[command(after_help = "Examples:\n  agent-watch man | man -l -\n  agent-watch man ~/.local/share/man/man1")]
pub struct Man {
    /// Where to write the pages
    folder: Option<std::path::PathBuf>,
}

impl Man {
    pub fn run(self) -> Result<()> {
        if let Some(folder) = self.folder {
            std::fs::create_dir_all(&folder)?;
            clap_mangen::generate_to(Cli::command(), &folder)?;
            return output::line(format!("wrote the pages to {}", folder.display()));
        }
        let mut page = Vec::new();
        clap_mangen::Man::new(Cli::command()).render(&mut page)?;
        output::print(&String::from_utf8(page)?)
    }
}
