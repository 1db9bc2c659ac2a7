//! The files in which an agent writes a conversation down.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

pub struct Transcript {
    glob: String,
    /// Each file with its size, at the moment from which new lines count.
    sizes: Vec<(PathBuf, u64)>,
}

impl Transcript {
    /// `pattern` is a glob in the agent's folder, in which `{conversation}` stands for the id.
    pub fn from_now(folder: &Path, pattern: &str, conversation: &str) -> Self {
        let glob = glob_of(folder, pattern, conversation);
        let mut sizes = Vec::new();
        for file in files_matching(&glob) {
            let size = file.metadata().map_or(0, |metadata| metadata.len());
            sizes.push((file, size));
        }
        Self { glob, sizes }
    }

    /// Whether a line with all these parts has been added.
    pub fn has_gained(&self, parts: &[&str]) -> bool {
        files_matching(&self.glob).any(|file| {
            let known = self.sizes.iter().find(|(known, _)| *known == file);
            has_line_with(&file, known.map_or(0, |(_, size)| *size), parts).unwrap_or(false)
        })
    }
}

pub fn glob_of(folder: &Path, pattern: &str, conversation: &str) -> String {
    glob_in(
        folder,
        &pattern.replace("{conversation}", &glob::Pattern::escape(conversation)),
    )
}

/// An absolute pattern stays as it is.
pub fn glob_in(folder: &Path, pattern: &str) -> String {
    let folder = glob::Pattern::escape(&folder.to_string_lossy());
    Path::new(&folder).join(pattern).to_string_lossy().into()
}

pub fn files_matching(pattern: &str) -> impl Iterator<Item = PathBuf> + use<> {
    glob::glob(pattern).into_iter().flatten().flatten()
}

fn has_line_with(path: &Path, offset: u64, parts: &[&str]) -> io::Result<bool> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(offset))?;
    for line in BufReader::new(file).split(b'\n') {
        let line = line?;
        let line = String::from_utf8_lossy(&line);
        if parts.iter().all(|part| line.contains(part)) {
            return Ok(true);
        }
    }
    Ok(false)
}
