//! All that a confined caller can ask to have watched.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::app::arm::condition::{CheckRequest, ConditionRequest, TimeRequest};
use crate::app::arm::lines::{LinesRequest, MatchRequest, OriginRequest};
use crate::app::arm::pull_request::PullRequest;
use crate::app::arm::{self, ArmRequest};
use crate::app::error::{Result, refuse};
use crate::app::seats::resolve::SeatRequest;
use crate::domain::checks::port::PortCheck;
use crate::domain::name::Name;
use crate::domain::notice::content::Class;
use crate::domain::project::Project;
use crate::domain::text::clip;
use crate::domain::time::{HOUR, MINUTE};
use crate::sys::logfile::follow::Start;
use crate::sys::os::confinement::admit_path;

const LOG_TIMEOUT: Duration = Duration::from_hours(24);

pub struct Request {
    pub subject: Subject,
    pub name: Option<Name>,
    pub message: Option<String>,
    pub timeout: Option<Duration>,
}

pub enum Subject {
    Time(TimeRequest),
    Path(PathBuf),
    /// It is on loopback.
    Port(u16),
    Log {
        path: PathBuf,
        pattern: String,
        once: bool,
    },
    PullRequest {
        reference: Option<String>,
        awaits_review: bool,
    },
}

impl Request {
    pub(super) fn into_arm_request(self, project: Option<&Project>) -> Result<ArmRequest> {
        let default_timeout = match self.subject {
            Subject::Log { .. } => LOG_TIMEOUT,
            _ => HOUR,
        };
        let subject = match self.subject {
            Subject::Time(time) => condition(CheckRequest::Reminder {
                time,
                timeout: self.timeout,
            }),
            Subject::Port(port) => condition(CheckRequest::Port(PortCheck { host: None, port })),
            Subject::PullRequest {
                reference,
                awaits_review,
            } => condition(CheckRequest::Github(PullRequest {
                awaits_review,
                reference,
                repository: None,
                is_confined: true,
            })),
            Subject::Path(path) => arm::Subject::Path {
                path: inside(project, &path)?,
                written: false,
            },
            Subject::Log {
                path,
                pattern,
                once,
            } => log(inside(project, &path)?, pattern, once),
        };
        Ok(ArmRequest {
            subject,
            name: self.name,
            message: self.message,
            otherwise: None,
            timeout: self.timeout.unwrap_or(default_timeout),
            quiet_timeout: false,
            class: Class::Actionable,
            replace: false,
            quiet: false,
            reserve: false,
            seat: SeatRequest::default(),
            sender: None,
            is_confined: true,
            project: project.cloned(),
        })
    }
}

/// Makes a path absolute. Both its words and the place that it leads to must be in bounds.
fn inside(project: Option<&Project>, given: &Path) -> Result<PathBuf> {
    let Some(project) = project else {
        refuse!(
            "no file can be watched, as the agent was not started in a project's folder: \
             the home folder is none, and nor is one above it"
        );
    };
    if given.as_os_str().is_empty() {
        refuse!("the path is empty");
    }
    let path = project.root.join(given);
    if let Err(cause) = project
        .admit(&path)
        .and_then(|()| admit_path(project, &path))
    {
        refuse!(
            "cannot watch {}: {cause}. Give a path in {} with no hidden part, \
             or ask for approval to run the command `agent-watch`",
            clip(&given.to_string_lossy(), 200),
            project.root.display()
        );
    }
    Ok(path)
}

fn condition(check: CheckRequest) -> arm::Subject {
    arm::Subject::Condition(ConditionRequest {
        interval: None,
        repeat: false,
        check_timeout: MINUTE,
        retries: 2,
        tolerate: 0,
        stable: 1,
        check,
    })
}

fn log(path: PathBuf, pattern: String, once: bool) -> arm::Subject {
    let start = Start {
        from_beginning: false,
        may_be_missing: true,
    };
    arm::Subject::Lines(LinesRequest {
        origin: OriginRequest::File { path, start },
        matching: MatchRequest {
            pattern: Some(pattern),
            excludes: Vec::new(),
            case_sensitive: false,
            context: 0,
            stall: None,
        },
        encoding: None,
        wake: Some(true),
        once,
    })
}
