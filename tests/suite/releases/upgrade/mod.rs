//! Today's binary is put in the place of a release that is at work.

/// Makes two tests of each function that takes a rig, one for each scheduler.
macro_rules! upgrades {
    ($($test:ident),+ $(,)?) => {
        mod embedded {
            $(#[test] #[ignore = "needs the releases: run scripts/test --upgrade"]
            fn $test() { super::$test(&crate::rig::Rig::embedded()) })+
        }
        mod systemd {
            $(#[test] #[ignore = "needs the releases: run scripts/test --upgrade"]
            fn $test() { super::$test(&crate::rig::Rig::systemd()) })+
        }
    };
}

mod from_cca3a84;
mod from_f987ff3;
mod watches;

use crate::rig::{BINARY, Rig};

fn install_release(rig: &Rig, commit: &str) {
    let binary = std::env::var(format!("RELEASE_{commit}"))
        .expect("this test runs inside scripts/test --upgrade");
    rig.install(&binary);
}

/// Today's binary also opens the store, so that the old processes meet whatever it changes there.
fn install_today(rig: &Rig) {
    rig.install(BINARY);
    assert_eq!(rig.exits(0, "list --all").err, "");
}
