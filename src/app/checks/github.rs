//! Runs the check of `--when-pr` or `--when-review` once.

use crate::domain::checks::ci::Ci;
use crate::domain::checks::finding::{Finding, Verdict};
use crate::domain::checks::github::{
    Awaited, GithubCheck, GithubMemory, OUTAGE_LIMIT, PullState, TrackingBranch, Trouble,
};
use crate::domain::checks::github_address::PullAddress;
use crate::domain::checks::pull_request::{self, Snapshot};
use crate::domain::checks::review;
use crate::domain::time::format_duration;
use crate::sys::github::api::Api;
use crate::sys::github::tools::Tools;
use crate::sys::github::{git, pull};
use crate::sys::os::clock;

pub fn run(check: &GithubCheck, tools: &Tools, memory: &mut GithubMemory) -> Finding {
    let is_gone = |name: &&String| !tools.secrets.contains_key(*name);
    if let Some(name) = check.secrets.iter().find(is_gone) {
        let reason = format!(
            "the secret {name} is gone, as after a reboot; export it, and run `agent-watch rearm`"
        );
        return Finding::new(Verdict::Broken, reason);
    }
    if let Some(reason) = memory.pace.why_wait(clock::wall()) {
        return Finding::new(Verdict::Pending, reason);
    }

    let earlier = std::mem::take(&mut memory.replies);
    let mut api = Api::new(tools, &check.pull.host, &earlier);
    let result = ask_and_judge(check, tools, &mut api, memory);
    memory.pace.spend(api.counted, clock::wall());
    memory.replies = api.replies;
    match result {
        Ok(mut finding) => {
            memory.pace.outage_since = None;
            // The notice of every other ending names its subject by itself.
            if finding.verdict == Verdict::Met {
                finding.reason = format!("{}: {}", check.pull, finding.reason);
            }
            finding
        }
        Err(trouble) => {
            // The replies that this tick did not get to are still good for the next one.
            for (path, reply) in earlier {
                memory.replies.entry(path).or_insert(reply);
            }
            judge_trouble(trouble, memory)
        }
    }
}

fn ask_and_judge(
    check: &GithubCheck,
    tools: &Tools,
    api: &mut Api,
    memory: &mut GithubMemory,
) -> Result<Finding, Trouble> {
    match &check.awaited {
        Awaited::Checks { local } => {
            let snapshot = take_snapshot(tools, api, &check.pull, local.as_ref())?;
            let now = clock::wall();
            Ok(pull_request::judge(&snapshot, &mut memory.streak, now))
        }
        Awaited::Review { earlier } => {
            let state = pull::read(api, &check.pull)?.state;
            let remarks = pull::remarks(api, &check.pull)?;
            Ok(review::judge(state, &remarks, earlier, &mut memory.told))
        }
    }
}

fn take_snapshot(
    tools: &Tools,
    api: &mut Api,
    address: &PullAddress,
    local: Option<&TrackingBranch>,
) -> Result<Snapshot, Trouble> {
    let pull = pull::read(api, address)?;
    let mut ci = Ci::default();
    let mut pushed = None;
    if pull.state == PullState::Open {
        ci = pull::ci(api, address, &pull.head)?;
        // These come last, so that they also see a push that was made during this tick.
        pushed = pull::branch_tip(api, &pull)?.filter(|tip| *tip != pull.head);
        if let (None, Some(local)) = (&pushed, local) {
            pushed = git::commit_after(tools, local, &pull.head);
        }
    }
    Ok(Snapshot {
        state: pull.state,
        head: pull.head,
        mergeable: pull.mergeable,
        pushed,
        ci,
    })
}

fn judge_trouble(trouble: Trouble, memory: &mut GithubMemory) -> Finding {
    match trouble {
        Trouble::Passing { text, pause } => {
            if !memory.pace.note_outage(pause, clock::wall()) {
                return Finding::new(Verdict::Pending, "no answer from GitHub").quoting(vec![text]);
            }
            let limit = format_duration(OUTAGE_LIMIT);
            let reason = format!("no answer from GitHub for {limit}");
            Finding::new(Verdict::Broken, reason).quoting(vec![text])
        }
        Trouble::NotFound(text) | Trouble::Lasting(text) => {
            Finding::new(Verdict::Broken, "gh cannot read the pull request").quoting(vec![text])
        }
    }
}
