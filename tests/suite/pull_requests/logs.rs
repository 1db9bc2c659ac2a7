//! The cause and the saved log in a red wake.

use serde_json::json;

use super::mock::{URL, check, workflow};
use super::scene::Scene;
use crate::rig::{Rig, assert_has, assert_lacks};

/// Gives each line a time, as Actions does.
fn timed(lines: &str) -> String {
    lines
        .lines()
        .map(|line| format!("2026-01-01T00:03:00.1234567Z {line}\n"))
        .collect()
}

fn red(rig: &Rig) -> Scene<'_> {
    let scene = Scene::new(rig);
    scene.github().workflows = vec![workflow(1, 1, "in_progress")];
    scene.github().checks = vec![
        check(1, 1, "lint", "cancelled"),
        check(2, 1, "test", "failure"),
        check(3, 1, "docs", "in_progress"),
    ];
    scene.github().steps = vec![json!({ "name": "Unit tests", "conclusion": "failure" })];
    scene
}

fn failing_step() -> String {
    let step = format!(
        "##[group]Run pytest\n\x1b[36;1mpytest\x1b[0m\nshell: /usr/bin/bash -e \
         {{0}}\n##[endgroup]\n{}\n$(touch ran) @secrets \x1b]0;title\x07\n##[error]Process \
         completed with exit code 1.\nPost job cleanup.",
        include_str!("../../outputs/pytest-fail.txt")
    );
    format!("\u{feff}{}", timed(&step))
}

#[test]
#[ignore = "needs gh: run scripts/test"]
fn a_red_wake_has_the_job_the_step_the_cause_and_the_log() {
    let rig = Rig::embedded();
    let scene = red(&rig);
    let agent = rig.agent("work");
    scene.github().log = Some((
        failing_step(),
        timed("error: cannot remove the cache"),
        3000,
    ));
    assert_eq!(
        scene.arm(&format!("--when-pr {URL} --session work -m MERGE")),
        "failed"
    );
    let got = agent.await_got("2 checks failed on aaaaaaa, and 1 still running");
    for words in [
        "\"test: failure ",
        "failed step: Unit tests",
        "assert 3 == 5",
        "test_cart.py:10",
    ] {
        assert_has(&got, words);
    }
    for words in [
        "MERGE",
        "remove the cache",
        "00:03:00",
        "\x1b",
        " @secrets",
        "output in:",
    ] {
        assert_lacks(&got, words);
    }
    assert_has(&scene.github().asked.concat(), "jobs/2/logs");

    let log = rig.watch("w")["log_path"].as_str().unwrap().to_owned();
    assert_has(&got, &log);
    assert_eq!(rig.read(&log).matches("remove the cache").count(), 3000);
    assert_has(&rig.ok("logs w"), "remove the cache");
    rig.await_nothing_left();
    rig.ok("clear");
    assert_eq!(rig.read(&log), "");
}

#[test]
#[ignore = "needs gh: run scripts/test"]
fn a_red_wake_comes_without_a_log_that_is_missing_or_never_ends() {
    let rig = Rig::embedded();
    let scene = red(&rig);
    rig.settings("maxJobLogMb = 1");
    assert_eq!(scene.arm_pr(), "failed");
    assert_has(&scene.told("the log could not be had"), "Unit tests");

    scene.github().log = Some((String::new(), timed("more").repeat(100), usize::MAX));
    assert_eq!(
        scene.arm(&format!("--when-pr {URL} --probe-timeout 15")),
        "failed"
    );
    assert_has(&scene.told("the log could not be had"), "\"test: failure");
    assert_eq!(rig.sh("ls .local/state/agent-watch/logs"), "");
}

#[test]
#[ignore = "needs gh: run scripts/test"]
fn a_run_that_fails_between_two_requests_is_told_with_its_job() {
    let rig = Rig::embedded();
    let scene = Scene::new(&rig);
    let agent = rig.agent("work");
    scene.github().workflows = vec![workflow(1, 1, "failure")];
    scene.github().checks = vec![check(1, 1, "test", "in_progress")];
    scene.github().next_checks = Some(vec![check(1, 1, "test", "failure")]);
    scene.github().log = Some((failing_step(), String::new(), 0));
    scene.arm(&format!("--when-pr {URL} --session work"));
    let got = agent.await_got("1 check failed on aaaaaaa");
    assert_has(&got, "assert 3 == 5");
    assert_lacks(&got, "still running");
}
