//! What `--when-path` waits for.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use crate::domain::project::Project;

#[derive(Clone, Debug, Default)]
pub struct PathWait {
    pub path: PathBuf,
    /// The last part of the path, if that is a glob.
    pub glob: Option<Pattern>,
    /// Whether to wait until the file's writer has closed it.
    pub written: bool,
    /// With this, only what is within its bounds counts.
    pub project: Option<Project>,
}

impl PathWait {
    pub fn new(path: PathBuf, written: bool) -> Result<Self, String> {
        if path
            .parent()
            .unwrap_or(&path)
            .to_string_lossy()
            .contains('*')
        {
            return Err("only the last part of the path may be a glob".into());
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut glob = None;
        if name.contains(['*', '?', '[']) {
            let pattern = Pattern::new(&name).map_err(|error| {
                format!(
                    "`{name}` is no valid glob: {}; for a plain `[`, write `[[]`",
                    error.msg
                )
            })?;
            glob = Some(pattern);
        }
        Ok(Self {
            path,
            glob,
            written,
            project: None,
        })
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// As in a shell, a hidden name is matched only by a glob that begins with a dot.
    pub fn matches_glob(&self, name: &OsStr) -> bool {
        let options = MatchOptions {
            require_literal_leading_dot: true,
            ..MatchOptions::new()
        };
        self.glob
            .as_ref()
            .is_some_and(|glob| glob.matches_with(&name.to_string_lossy(), options))
    }
}
