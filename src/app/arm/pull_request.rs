//! Finds the pull request of `--when-pr` or `--when-review`, and makes sure that gh can read it.

use std::path::Path;

use crate::agents::identify::caller::Caller;
use crate::app::context::Context;
use crate::app::error::{Error, Result, refuse};
use crate::app::seats::environment::stored_variables;
use crate::domain::checks::github::{Awaited, GithubCheck, KeptReplies, PullState, Trouble};
use crate::domain::checks::github_address::{PullAddress, is_repository, parse_number};
use crate::domain::seat::Environment;
use crate::domain::text::{clip, quote};
use crate::domain::time::MINUTE;
use crate::sys::github::api::Api;
use crate::sys::github::tools::{NO_LOGIN_RC, Tools};
use crate::sys::github::{git, pull};
use crate::sys::os::clock;

/// These hold no credential, so they are stored, and outlast a reboot.
const SETTINGS: [&str; 7] = [
    "GH_HOST",
    "GH_REPO",
    "GH_CONFIG_DIR",
    "XDG_CONFIG_HOME",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "DO_NOT_TRACK",
];
/// These would change what gh prints.
const LEFT_OUT: [&str; 3] = ["GH_DEBUG", "GH_FORCE_TTY", "GH_PAGER"];
const PROXIES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];

pub struct PullRequest {
    pub awaits_review: bool,
    /// A number or a URL. The default is the pull request of the caller's branch.
    pub reference: Option<String>,
    pub repository: Option<String>,
    /// Whether a URL must be in the repository of the caller's clone.
    pub is_confined: bool,
}

impl PullRequest {
    /// Also returns the values of the check's secrets.
    pub fn validate(self, ctx: &Context, caller: &Caller) -> Result<(GithubCheck, Environment)> {
        let (env, secrets) = variables_for_gh(caller);
        let mut tools = Tools {
            env: stored_variables(ctx, caller),
            secrets: &secrets,
            deadline: clock::awake() + MINUTE,
            cancel: None,
        };
        tools.env.extend(env.clone());
        let folder = caller.folder()?;
        let address = self.find(&tools, folder)?;

        let nothing_kept = KeptReplies::new();
        let mut api = Api::new(&tools, &address.host, &nothing_kept);
        let unreadable = |trouble| refusal(&format!("cannot read {address}"), trouble);
        let pull = pull::read(&mut api, &address).map_err(unreadable)?;
        // gh falls back on a branch's old pull request, which says nothing of its new commits.
        if self.reference.is_none() && pull.state != PullState::Open {
            refuse!("this branch has no open pull request; its last one was {address}");
        }
        let awaited = if self.awaits_review {
            let remarks = pull::remarks(&mut api, &address).map_err(unreadable)?;
            let earlier = remarks.into_iter().map(|remark| remark.key).collect();
            Awaited::Review { earlier }
        } else {
            let local = pull.branch_repository.and_then(|repository| {
                git::tracking_branch(&tools, folder, &repository, &pull.branch)
            });
            Awaited::Checks { local }
        };
        let check = GithubCheck {
            pull: address,
            awaited,
            env,
            secrets: secrets.keys().cloned().collect(),
        };
        Ok((check, secrets))
    }

    fn find(&self, tools: &Tools, folder: &Path) -> Result<PullAddress> {
        if let Some(repository) = &self.repository
            && !is_repository(repository)
        {
            refuse!("--repo: {} is not [HOST/]OWNER/REPO", shown(repository));
        }
        let Some(reference) = &self.reference else {
            return self.find_by_branch(tools, folder);
        };
        if let Some(number) = parse_number(reference) {
            return self.ask_gh(tools, folder, Some(&number.to_string()));
        }
        let Some(address) = PullAddress::from_url(reference) else {
            refuse!(
                "{} is neither the number nor the URL of a pull request",
                shown(reference)
            );
        };
        if self.is_confined {
            return self.find_in_own_repository(tools, folder, &address);
        }
        if let Some(repository) = &self.repository {
            let with_host = format!("{}/{}", address.host, address.repository);
            if !repository.eq_ignore_ascii_case(&address.repository)
                && !repository.eq_ignore_ascii_case(&with_host)
            {
                refuse!("the URL is in {with_host}, not in {repository}; leave out --repo");
            }
        }
        Ok(address)
    }

    /// gh is given only the number, so the URL's host and repository are never asked.
    fn find_in_own_repository(
        &self,
        tools: &Tools,
        folder: &Path,
        wanted: &PullAddress,
    ) -> Result<PullAddress> {
        let cause = match self.ask_gh(tools, folder, Some(&wanted.number.to_string())) {
            Ok(own)
                if own.host == wanted.host
                    && own.repository.eq_ignore_ascii_case(&wanted.repository) =>
            {
                return Ok(own);
            }
            Ok(own) => format!("that is {}/{}", own.host, own.repository),
            Err(error) => error.to_string(),
        };
        refuse!("{wanted} was not found in the project's own repository: {cause}")
    }

    fn find_by_branch(&self, tools: &Tools, folder: &Path) -> Result<PullAddress> {
        let Some(branch) = git::current_branch(tools, folder) else {
            refuse!("no git branch is checked out here; give the pull request's number or URL");
        };
        // gh looks at the current branch only when it also chooses the repository.
        let mut selector = None;
        if self.repository.is_some() || tools.env.contains_key("GH_REPO") {
            // gh would take the name of a branch such as `12` for a pull request's number.
            if parse_number(&branch).is_some() {
                refuse!("the branch's name is a number; give the pull request's number or URL");
            }
            selector = Some(branch.as_str());
        }
        let found = self.ask_gh(tools, folder, selector);
        // gh knows a fork's branch as OWNER:BRANCH, and does not always work out the owner.
        if found.is_err()
            && let Some(fork) = git::push_repository(tools, folder, &branch)
            && let Some((owner, _)) = fork.split_once('/')
            && let Ok(address) = self.ask_gh(tools, folder, Some(&format!("{owner}:{branch}")))
        {
            return Ok(address);
        }
        found
    }

    /// gh chooses among the hosts and the remotes, as it does for the caller's own commands.
    fn ask_gh(&self, tools: &Tools, folder: &Path, selector: Option<&str>) -> Result<PullAddress> {
        let mut args = vec!["pr", "view", "--json", "url", "--jq", ".url"];
        if let Some(repository) = &self.repository {
            args.extend(["--repo", repository]);
        }
        if let Some(selector) = selector {
            args.extend(["--", selector]);
        }
        let finished = tools
            .run("gh", &args, folder)
            .map_err(|trouble| refusal("cannot find the pull request", trouble))?;
        if finished.code() == Some(NO_LOGIN_RC) {
            refuse!("gh has no login; run `gh auth login`");
        }
        match PullAddress::from_url(finished.stdout.trim()) {
            Some(address) => Ok(address),
            None => refuse!("gh finds no pull request: {}", finished.error_text()),
        }
    }
}

/// The caller's variables that gh needs: those that may be stored, and the secrets.
fn variables_for_gh(caller: &Caller) -> (Environment, Environment) {
    let mut settings = Environment::new();
    let mut secrets = Environment::new();
    for name in caller
        .variables
        .0
        .iter()
        .filter_map(|(name, _)| name.to_str())
    {
        let Some(value) = caller.variables.get(name) else {
            continue;
        };
        if SETTINGS.contains(&name) {
            settings.insert(name.into(), value.into());
        } else if is_secret(name) {
            secrets.insert(name.into(), value.into());
        }
    }
    (settings, secrets)
}

fn is_secret(name: &str) -> bool {
    (name.starts_with("GH_") && !LEFT_OUT.contains(&name))
        || matches!(name, "GITHUB_TOKEN" | "GITHUB_ENTERPRISE_TOKEN")
        || PROXIES.contains(&name.to_uppercase().as_str())
}

fn refusal(what: &str, trouble: Trouble) -> Error {
    Error::Refused(match trouble {
        Trouble::Passing { text, .. } => format!("{what}: {text}; try again"),
        Trouble::NotFound(text) | Trouble::Lasting(text) => format!("{what}: {text}"),
    })
}

fn shown(argument: &str) -> String {
    quote(&clip(argument, 100))
}
