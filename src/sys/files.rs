//! Files that belong to the user or to other programs.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{Access, access};

/// The text of a file, without a byte-order mark; none if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    anyhow::ensure!(!malformed, "{} is not UTF-8 text; save it as UTF-8", path.display());
    Ok(Some(text.into_owned()))
}

/// Where a chain of symbolic links ends, whether or not anything is there.
pub fn link_target(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    // The kernel, too, gives up on a loop after 40 links.
    std::iter::successors(Some(path.to_owned()), follow).take(40).last().unwrap_or_default()
}

/// Replaces a file's text in one step. It keeps its permissions, and a link to it stays a link.
pub fn replace_text(path: &Path, text: &str) -> Result<()> {
    let target = link_target(path);
    let folder = target.parent().unwrap_or(Path::new("/"));
    let replace = || -> Result<()> {
        fs::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(text.as_bytes())?;
        if let Ok(old) = fs::metadata(&target) {
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.as_file().sync_all()?;
        draft.persist(&target)?;
        Ok(())
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

pub fn is_executable(path: &Path) -> bool {
    path.is_file() && access(path, Access::EXEC_OK).is_ok()
}

pub fn find_program(name: &str, search_path: &str) -> Option<PathBuf> {
    let folders = std::env::split_paths(search_path).filter(|folder| folder.is_absolute());
    folders.map(|folder| folder.join(name)).find(|path| is_executable(path))
}
