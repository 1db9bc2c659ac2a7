//! Random appends, rotations and restarts, against a model: every line once, in order.

use std::fs;
use std::io::Write;

use proptest::prelude::*;

use super::*;
use crate::sys::source::generation::birth;

#[derive(Clone, Copy, Debug)]
enum Event {
    Append(usize),
    /// A line in two writes, with a look or a restart between them.
    AppendInHalves(bool),
    Rename,
    CopyAndTruncate,
    Look,
    Restart,
}

struct World {
    folder: tempfile::TempDir,
    log: PathBuf,
    lines: Lines,
    source: FileSource,
    written: String,
    read: String,
    rotations: usize,
}

impl World {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join("app.log");
        fs::write(&log, "before\n").unwrap();
        let lines = Lines::of_file(&log);
        let checkpoint = FileSource::first_checkpoint(&log, &lines, false, false).unwrap();
        let source = FileSource::open(&log, &lines, &checkpoint).unwrap();
        Self { folder, log, lines, source, written: String::new(), read: String::new(), rotations: 0 }
    }

    fn append(&mut self, text: &str) {
        File::options().append(true).open(&self.log).unwrap().write_all(text.as_bytes()).unwrap();
        self.written.push_str(text);
    }

    /// Frees the name `app.log.1`, and waits until a new file is younger than all the others.
    fn shift(&mut self) -> PathBuf {
        let numbered = |n: usize| self.folder.path().join(format!("app.log.{n}"));
        (1..=self.rotations).rev().for_each(|n| fs::rename(numbered(n), numbered(n + 1)).unwrap());
        let birth_now = || birth(&tempfile::tempfile_in(self.folder.path()).unwrap().metadata().unwrap());
        let before = birth_now();
        assert!(clock::within(5 * SECOND, || birth_now() > before));
        self.rotations += 1;
        numbered(1)
    }

    fn apply(&mut self, event: Event) {
        match event {
            Event::Append(count) => (0..count).for_each(|_| self.append(&format!("line {}\n", self.written.len()))),
            Event::AppendInHalves(restart) => {
                self.append(&format!("half {}", self.written.len()));
                self.apply(Event::Look);
                self.apply(if restart { Event::Restart } else { Event::Look });
                self.append(" line\n");
            }
            Event::Rename => {
                let rotated = self.shift();
                fs::rename(&self.log, rotated).unwrap();
                File::create(&self.log).unwrap();
            }
            Event::CopyAndTruncate => {
                let rotated = self.shift();
                fs::copy(&self.log, rotated).unwrap();
                File::create(&self.log).unwrap();
            }
            Event::Look => while self.source.read(&mut |lines| self.read.push_str(lines)).unwrap() {},
            Event::Restart => {
                self.source = FileSource::open(&self.log, &self.lines, &self.source.checkpoint()).unwrap()
            }
        }
    }
}

proptest! {
    #![proptest_config(crate::domain::seeded(150))]

    #[test]
    fn appends_rotations_and_restarts_lose_and_repeat_nothing(
        rotation in prop::sample::select(&[Event::Rename, Event::CopyAndTruncate][..]),
        events in prop::collection::vec(
            prop_oneof![
                (1..200usize).prop_map(|count| Some(Event::Append(count))),
                any::<bool>().prop_map(|restart| Some(Event::AppendInHalves(restart))),
                Just(Some(Event::Look)),
                Just(Some(Event::Restart)),
                Just(None),
            ],
            0..25,
        ),
    ) {
        let mut world = World::new();
        events.iter().for_each(|event| world.apply(event.unwrap_or(rotation)));
        world.apply(Event::Look);
        prop_assert!(world.read == world.written, "read {} bytes of {}", world.read.len(), world.written.len());
    }
}
