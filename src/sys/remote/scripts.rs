//! The text of each script that is given to the far side's shell.

use std::path::Path;
use std::time::Duration;

use crate::domain::job::Job;
use crate::domain::job::remote::{JOBS_FOLDER, Remote, Slurm};
use crate::domain::lines::source::Checkpoint;
use crate::sys::os::pipelines;

const COMMON: &str = include_str!("common.sh");
const JOB: &str = include_str!("job.sh");
const SLURM: &str = include_str!("slurm.sh");
const FILE: &str = include_str!("file.sh");

/// One word of a POSIX shell, whatever is in it.
fn word(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn words(texts: &[String]) -> String {
    Vec::from_iter(texts.iter().map(|text| word(text))).join(" ")
}

/// A path there, where a leading `~` is that host's home folder.
fn path_word(path: &Path) -> String {
    match path.strip_prefix("~") {
        Ok(rest) => format!("\"$HOME\"/{}", word(&rest.to_string_lossy())),
        Err(_) => word(&path.to_string_lossy()),
    }
}

fn folders(token: &str) -> String {
    format!("token={token} base=$HOME/{JOBS_FOLDER}\ndir=$base/$token\n")
}

/// Makes the job's folder, and checks what can be checked without starting it. It also removes the
/// folders of the `ended` jobs, which a lost link may have left.
pub fn prepare(job: &Job, remote: &Remote, poll: Duration, ended: &[String]) -> String {
    let mut script = folders(&remote.token);
    for token in ended {
        script += &format!("rm -rf \"$base/{token}\"\n");
    }
    let text = word(&job_script(job, remote, poll));
    script += &format!(
        "(umask 077 && {{ mkdir -p \"$dir\" || mkdir -p \"$dir\"; }} && : > \"$dir/out\" && printf %s {text} > \"$dir/job.sh\") || exit\n\
         sh \"$dir/job.sh\" check || {{ sh \"$dir/job.sh\" clean; exit 1; }}"
    );
    script
}

/// Runs a function of the job's script. A job whose folder is gone has only its daemons left to stop.
pub fn call(job: &Job, remote: &Remote, arguments: &str) -> String {
    let without_folder = match (arguments, &remote.slurm) {
        ("stop", None) => format!(
            "sh -c {} sh stop",
            word(&job_script(job, remote, Duration::ZERO))
        ),
        _ => "echo @agent-watch end gone".into(),
    };
    format!(
        "{}if [ -e \"$dir/job.sh\" ]; then exec sh \"$dir/job.sh\" {arguments}; else {without_folder}; fi",
        folders(&remote.token)
    )
}

pub fn for_file(path: &Path, checkpoint: &Checkpoint, function: &str) -> String {
    let (at, inode) = (checkpoint.position, checkpoint.inode);
    format!(
        "file={} at={at} inode={inode}\n{COMMON}{FILE}{function}",
        path_word(path)
    )
}

fn job_script(job: &Job, remote: &Remote, poll: Duration) -> String {
    let (slurm, options) = match &remote.slurm {
        Some(Slurm::Submit(options)) => ("submit", words(options)),
        Some(Slurm::TakeUp(id)) => (id.as_str(), String::new()),
        None => ("", String::new()),
    };
    let text = job.bash_text().unwrap_or_default();
    let stages = format!("$HOME/{JOBS_FOLDER}/{}/stages", remote.token);
    let values = [
        ("cwd", path_word(&job.cwd)),
        ("program", word(&job.words[0])),
        ("text", word(text)),
        (
            "bash_text",
            word(&pipelines::watched_text(text, &stages).unwrap_or(text.into())),
        ),
        (
            "watches_lines",
            if job.watches_lines() { "yes" } else { "" }.into(),
        ),
        ("max_bytes", job.max_log_bytes.to_string()),
        ("grace", job.grace.as_secs().to_string()),
        ("slurm", slurm.into()),
        ("poll", poll.as_secs().to_string()),
    ];
    // sbatch reads options only up to the first command, so none can come from the job's own words.
    let mut script = format!("#!/bin/sh\n{}", folders(&remote.token));
    for (name, value) in values {
        script += &format!("{name}={value}\n");
    }
    let command = words(&job.words);
    script += &format!(
        "exec_words() {{ exec \"$@\" {command}; }}\n\
         sbatch_words() {{ sbatch \"$@\" {options} {command}; }}\n\
         sbatch_script() {{ sbatch \"$@\" {options} \"$dir/job.sh\" batch; }}\n\
         {COMMON}{SLURM}{JOB}\"$@\"\n"
    );
    script
}
