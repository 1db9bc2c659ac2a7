//! Holds paths and open files to a project, by where they really are.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::files::MAX_LINKS;
use crate::domain::project::{OutOfBounds, Project};

/// Judges where a path leads now. The answer is the same whether or not anything is there.
pub fn admit_path(project: &Project, path: &Path) -> Result<(), OutOfBounds> {
    project.admit(&real_path(path))
}

/// Judges a file that has just been opened, as a link may have changed since its path was judged.
pub fn admit_file(project: &Project, file: &File) -> io::Result<()> {
    project.admit(&path_of(file)?).map_err(io::Error::other)?;
    if file.metadata()?.nlink() > 1 {
        return Err(io::Error::other(OutOfBounds::HardLinked));
    }
    Ok(())
}

/// Whether an open file has been moved out of bounds.
pub fn has_left(project: &Project, file: &File) -> io::Result<bool> {
    Ok(project.admit(&path_of(file)?).is_err())
}

fn path_of(file: &File) -> io::Result<PathBuf> {
    fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))
}

/// Follows every link in an absolute path. Unlike `canonicalize`, it goes on past a missing part.
pub fn real_path(path: &Path) -> PathBuf {
    let mut real = PathBuf::new();
    let mut parts_left: Vec<OsString> = path.iter().rev().map(OsString::from).collect();
    let mut links = 0;
    while let Some(part) = parts_left.pop() {
        if part == ".." {
            real.pop();
            continue;
        }
        real.push(part);
        if links < MAX_LINKS
            && let Ok(target) = fs::read_link(&real)
        {
            links += 1;
            real.pop();
            parts_left.extend(target.iter().rev().map(OsString::from));
        }
    }
    real
}

#[test]
fn a_real_path_goes_through_links_to_what_is_missing() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    fs::create_dir(root.join("a")).unwrap();
    let links = [("a/up", "../gone"), ("b", "./a/up/c"), ("loop", "loop/x")];
    for (link, target) in links {
        std::os::unix::fs::symlink(target, root.join(link)).unwrap();
    }
    assert_eq!(real_path(&root.join("b/d")), root.join("gone/c/d"));
    assert_eq!(real_path(&root.join("a/up/../e")), root.join("e"));
    assert!(real_path(&root.join("loop")).starts_with(root.join("loop")));
}
