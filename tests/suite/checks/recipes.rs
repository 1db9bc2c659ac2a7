//! The CI recipe as the manual prints it, run with the real `gh` against a mock of GitHub.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};

use serde_json::{Value, json};

use crate::rig::{Rig, assert_has, assert_lacks};

const RECIPES: &str = include_str!("../../../docs/recipes.md");

/// What the mock says about the pull request.
#[derive(Clone, Copy, Debug)]
enum Reply {
    /// The status of each check run, or its conclusion if it has one.
    Checks(&'static [&'static str]),
    BadGateway,
}

/// Returns the quoted argument of `--when` that calls `gh`, without the indentation of its lines.
fn ci_probe(text: &str) -> String {
    let mut probes = text
        .split("--when '")
        .skip(1)
        .map(|rest| rest.split('\'').next().unwrap());
    let probe = probes
        .find(|probe| probe.contains("gh pr checks"))
        .expect("there is no CI recipe");
    probe.lines().map(str::trim).collect::<Vec<_>>().join("\n")
}

fn check_run(index: usize, state: &str) -> Value {
    let mut run = json!({
        "__typename": "CheckRun",
        // The name holds the words that the probe looks for, so a probe that reads the wrong column fails.
        "name": format!("fail cancel pending {index}"),
        "status": state,
        "startedAt": "2026-01-01T00:00:00Z",
    });
    if !["QUEUED", "IN_PROGRESS"].contains(&state) {
        run["status"] = json!("COMPLETED");
        run["conclusion"] = json!(state);
        run["completedAt"] = json!("2026-01-01T00:01:00Z");
    }
    run
}

fn graphql_data(query: &str, states: &[&str]) -> Value {
    // Newer releases of gh first ask which fields the server has.
    if query.contains("__type(") {
        return json!({});
    }
    let runs: Vec<_> = states
        .iter()
        .enumerate()
        .map(|(index, state)| check_run(index, state))
        .collect();
    let commit = json!({ "statusCheckRollup": { "contexts": { "nodes": runs } } });
    let pull_request = json!({
        "id": "PR_12",
        "number": 12,
        "headRefName": "topic",
        "statusCheckRollup": { "nodes": [{ "commit": commit }] },
    });
    json!({ "repository": { "pullRequest": pull_request }, "node": pull_request })
}

fn read_request_body(stream: &UnixStream) -> String {
    let mut reader = BufReader::new(stream);
    let mut length = 0;
    for line in reader.by_ref().lines() {
        let line = line.unwrap().to_lowercase();
        if line.is_empty() {
            break;
        }
        if let Some(value) = line.strip_prefix("content-length: ") {
            length = value.parse().unwrap();
        }
    }
    let mut body = String::new();
    reader.take(length).read_to_string(&mut body).unwrap();
    body
}

fn answer(mut stream: UnixStream, reply: Reply) {
    let query = read_request_body(&stream);
    let (status, body) = match reply {
        Reply::Checks(states) => ("200 OK", json!({ "data": graphql_data(&query, states) })),
        Reply::BadGateway => ("502 Bad Gateway", json!({ "message": "Bad Gateway" })),
    };
    let head = format!("HTTP/1.1 {status}\r\nContent-Type: application/json\r\nConnection: close");
    // gh drops its other requests when one fails, so it may be gone already.
    let _ = write!(stream, "{head}\r\n\r\n{body}");
}

/// Arms the recipe as `ci` in a new rig, whose `gh` sends every request to a mock that gives `reply`.
fn arm_recipe(reply: Reply) -> Rig {
    let rig = Rig::embedded();
    let socket = rig.path("github.sock");
    let listener = UnixListener::bind(&socket).unwrap();
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            answer(stream.unwrap(), reply);
        }
    });
    rig.write(
        ".config/gh/config.yml",
        format!("version: 1\nhttp_unix_socket: {}\n", socket.display()),
    );
    // gh speaks plain HTTP only to this host.
    let variables = "--env GH_HOST=github.localhost --env GH_TOKEN=mock --env DO_NOT_TRACK=1";
    rig.ok(&format!(
        "start --name ci --interval 1h --message green --fail 2 {variables} --when '{}'",
        ci_probe(RECIPES)
    ));
    rig
}

#[test]
#[ignore = "needs gh: run scripts/test"]
fn green_ci_is_met() {
    let cases: [&[&str]; 3] = [
        &["SUCCESS"],
        &["SUCCESS", "SKIPPED", "NEUTRAL"],
        &["SKIPPED"],
    ];
    for states in cases {
        let rig = arm_recipe(Reply::Checks(states));
        let watch = rig.await_field("ci", "ticks", 1);
        assert_eq!(watch["state"], "met", "{states:?}: {watch:#}");
    }
}

#[test]
#[ignore = "needs gh: run scripts/test"]
fn unfinished_ci_and_a_server_error_are_pending() {
    // Any error of gh is pending too, so its output must show that it saw what the mock meant.
    let cases = [
        (Reply::Checks(&["SUCCESS", "IN_PROGRESS"]), None),
        (Reply::Checks(&["QUEUED"]), None),
        (Reply::Checks(&[]), Some("no checks reported")),
        (Reply::BadGateway, Some("502")),
    ];
    for (reply, error) in cases {
        let rig = arm_recipe(reply);
        let watch = rig.await_field("ci", "ticks", 1);
        assert_eq!(watch["state"], "armed", "{reply:?}: {watch:#}");
        let output = watch["last_output"].as_str().unwrap();
        match error {
            Some(error) => assert_has(output, error),
            None => assert_eq!(output, ""),
        }
    }
}

#[test]
#[ignore = "needs gh: run scripts/test"]
fn red_ci_ends_the_watch_at_once() {
    let cases: [&[&str]; 5] = [
        &["SUCCESS", "FAILURE"],
        &["SUCCESS", "CANCELLED"],
        &["SUCCESS", "TIMED_OUT"],
        &["IN_PROGRESS", "FAILURE"],
        &["IN_PROGRESS", "CANCELLED"],
    ];
    for states in cases {
        let rig = arm_recipe(Reply::Checks(states));
        let watch = rig.await_field("ci", "ticks", 1);
        assert_eq!(watch["state"], "failed", "{states:?}: {watch:#}");
        let notice = rig.unread();
        assert_has(&notice, "CI is red");
        assert_lacks(&notice, "green");
    }
}
