//! Looks in a job's lines for its sign of readiness, and for what explains its ending.

use super::Job;
use super::explain::Explainer;
use crate::domain::lines::collector::Collector;
use crate::domain::lines::framer::{LineSink, Sink};
use crate::domain::lines::source::{Reported, Search};

pub struct JobLines {
    explainer: Explainer,
    /// The latest form of a line that may still grow. The explainer gets only its last form.
    growing_line: String,
    /// This looks for the line of `--ready`, until that is taken.
    ready: Option<Collector>,
    ready_reported: Reported,
}

impl JobLines {
    pub fn new(job: &Job) -> Result<Self, String> {
        let mut ready = None;
        if job.ready.is_some() {
            let mut collector = Collector::new(&Search {
                pattern: job.ready.clone(),
                excludes: Vec::new(),
                once: true,
                ..job.search.clone()
            })?;
            collector.keeps_tail = false;
            ready = Some(collector);
        }
        Ok(Self {
            explainer: Explainer::default(),
            growing_line: String::new(),
            ready,
            ready_reported: Reported::default(),
        })
    }

    /// A sink that shows each line to this first.
    pub fn before<'a>(&'a mut self, next: Sink<'a>) -> Tap<'a> {
        Tap { job: self, next }
    }

    pub fn has_ready_line(&self) -> bool {
        self.ready.as_ref().is_some_and(Collector::has_only_match)
    }

    /// The line of `--ready` with the lines that go with it. The search for it ends here.
    pub fn take_ready_passage(&mut self) -> Option<String> {
        self.ready.take()?.batch.samples.pop()
    }

    /// What the notice of the job's exit quotes.
    pub fn quotes(&mut self, has_failed: bool) -> Vec<String> {
        self.settle_growing_line();
        if has_failed {
            self.explainer.failure_lines()
        } else {
            self.explainer.last_lines()
        }
    }

    fn settle_growing_line(&mut self) {
        if !self.growing_line.is_empty() {
            self.explainer.add(&self.growing_line);
            self.growing_line.clear();
        }
    }
}

/// Shows each line to a job's [`JobLines`], and passes it on.
pub struct Tap<'a> {
    job: &'a mut JobLines,
    next: Sink<'a>,
}

impl LineSink for Tap<'_> {
    fn add_block(&mut self, block: &str) {
        self.job.settle_growing_line();
        self.job.explainer.add(block);
        if let Some(ready) = &mut self.job.ready {
            ready.add_block(block);
        }
        self.next.add_block(block);
    }

    fn add_growing_line(&mut self, line: &str, reported: &mut Reported) {
        let job = &mut self.job;
        if !reported.counted {
            job.settle_growing_line();
            job.ready_reported = Reported::default();
        }
        line.clone_into(&mut job.growing_line);
        if let Some(ready) = &mut job.ready {
            ready.add_growing_line(line, &mut job.ready_reported);
        }
        self.next.add_growing_line(line, reported);
    }
}
