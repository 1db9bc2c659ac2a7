//! What the release cca3a84 can have under way, beyond the watches that every release has.

use serde_json::{Value, json};

use super::{install_release, install_today};
use crate::mcp::client::Client;
use crate::pull_requests::mock::{URL, check};
use crate::pull_requests::scene::Scene;
use crate::rig::{Rig, assert_has, assert_keeps_values, await_text, until};

upgrades!(
    a_running_job_wakes_once_and_its_log_is_whole,
    a_pull_request_is_followed_on_with_its_login,
    reminders_come,
    a_secret_reaches_the_probe_and_is_erased_at_the_ending,
    an_owed_notice_goes_out_once_when_its_session_is_back,
    the_installed_hook_gives_a_resumed_conversation_what_it_is_owed,
    a_running_mcp_server_goes_on_answering,
);

const RELEASE: &str = "cca3a84";

/// Upgrades, and checks that the record of a watch that stands still reads as it did.
fn install_today_under(rig: &Rig, name: &str) {
    let then = rig.watch(name);
    install_today(rig);
    assert_keeps_values(&rig.watch(name), &then, name);
}

fn a_running_job_wakes_once_and_its_log_is_whole(rig: &Rig) {
    install_release(rig, RELEASE);
    let pane = rig.reader("work");
    rig.script(
        "job",
        "seq 500; until test -e go; do sleep 0.05; done; seq 501 1000; exit 3",
    );
    rig.ok("run --name job --session work --otherwise BAD -- ./job");
    let watch = rig.await_field("job", "lines", 500);
    let log = watch["log_path"].as_str().unwrap();

    install_today_under(rig, "job");
    rig.write("go", "");
    let got = pane.await_got("[watch:job] job failed: `./job` exited with status 3 after");
    assert_has(&got, &format!("log: {log} (note: BAD)"));
    assert_eq!(rig.await_state("job", "failed")["last_rc"], 3);
    rig.await_nothing_left();
    assert_eq!(pane.final_got().matches("[watch:").count(), 1);
    assert_eq!(rig.unread(), "");
    assert_eq!(rig.read(log), rig.sh("seq 1000"));
    assert_eq!(rig.ok("logs job -n 2"), "999\n1000\n");
}

fn a_pull_request_is_followed_on_with_its_login(rig: &Rig) {
    install_release(rig, RELEASE);
    let pane = rig.reader("work");
    let scene = Scene::new(rig);
    scene.github().checks = vec![check(1, 1, "build", "in_progress")];
    let state = scene.arm(&format!("--when-pr {URL} --session work"));
    assert_eq!(state, "armed");

    install_today_under(rig, "w");
    // The release kept too few fields of each reply, so the first tick asks for them anew.
    assert_eq!(scene.tick(), "armed");
    scene.github().answered.clear();
    assert_eq!(scene.tick(), "armed");
    // GitHub gives this answer only to a caller that has the login and the tag of the last reply.
    assert!(scene.github().answered.contains(&304));
    scene.github().checks = vec![check(1, 1, "build", "success")];
    assert_eq!(scene.two_ticks(), ["armed", "met"]);
    pane.await_got("1 check passed on aaaaaaa");
    rig.await_nothing_left();
    assert_eq!(pane.final_got().matches("[watch:").count(), 1);
}

fn reminders_come(rig: &Rig) {
    install_release(rig, RELEASE);
    let pane = rig.reader("work");
    rig.ok("start --name far --session work --after 1h --message m");
    rig.ok("start --name again --session work --after 10s --repeat --message m");
    rig.ok("start --name once --session work --after 10s --message m");

    install_today_under(rig, "far");
    let repeats = || pane.got().matches("[watch:again] m").count();
    let repeats_before = repeats();
    until("the reminder does not repeat", || {
        repeats() > repeats_before
    });
    pane.await_got("[watch:once] m");
    rig.await_state("once", "met");
    rig.ok("stop far again");
    rig.await_nothing_left();
    let got = pane.final_got();
    assert_eq!(got.matches("[watch:once]").count(), 1, "{got}");
    assert_eq!(got.matches("[watch:far]").count(), 0, "{got}");
}

fn a_secret_reaches_the_probe_and_is_erased_at_the_ending(rig: &Rig) {
    install_release(rig, RELEASE);
    let value = format!("s3cret{:x}", fastrand::u64(..));
    let copies = |place: &str| rig.try_sh(&format!("grep -rlD skip {value} {place}")).out;
    let arm = "agent-watch start --name w --secret TOKEN --interval 1h --show-output \
               --when 'echo using $TOKEN; test -n \"$TOKEN\" -a -e done'";
    rig.sh(&format!("TOKEN={value} {arm}"));
    rig.await_field("w", "ticks", 1);

    install_today_under(rig, "w");
    assert_ne!(copies("/dev/shm"), "");
    rig.write("done", "");
    rig.ok("poke w");
    assert_has(&await_text("is met", || rig.unread()), "using [secret]");
    until("the secret is still there", || {
        copies(". /dev/shm").is_empty()
    });
    rig.await_nothing_left();
}

fn an_owed_notice_goes_out_once_when_its_session_is_back(rig: &Rig) {
    install_release(rig, RELEASE);
    rig.reader("work");
    rig.ok("start --name w --session work --when-path done --message m");
    rig.kill_tmux();
    rig.write("done", "");
    rig.await_state("w", "delivery-failed");
    rig.await_nothing_left();

    install_today_under(rig, "w");
    assert_eq!(rig.json("status")["undelivered"][0]["owed"], true);
    let pane = rig.reader("work");
    for _ in 0..3 {
        rig.ok("list");
    }
    rig.await_state("w", "met");
    rig.await_nothing_left();
    let got = pane.final_got();
    assert!(got.starts_with("[watch:w] m (late: this is from "), "{got}");
    assert_eq!(got.matches("[watch:").count(), 1, "{got}");
    assert_eq!(rig.unread(), "");
}

fn the_installed_hook_gives_a_resumed_conversation_what_it_is_owed(rig: &Rig) {
    install_release(rig, RELEASE);
    rig.ok("setup claude");
    let first = rig.agent("first");
    first.run("agent-watch start --name w --when-path done --message m");
    first.press("C-d");
    first.await_screen("shell>");
    rig.write("done", "");
    rig.await_log("w", "stays in the inbox");
    rig.await_nothing_left();

    install_today(rig);
    let settings: Value = serde_json::from_str(&rig.read(".claude/settings.json")).unwrap();
    let hook = &settings["hooks"]["SessionStart"][0]["hooks"][0]["command"];
    let input = json!({ "hook_event_name": "SessionStart", "session_id": "conversation-first" });
    let resumed = rig.shell("second").named("first");
    resumed.start_agent();
    let told = resumed.run(&format!("echo '{input}' | {}", hook.as_str().unwrap()));
    assert!(told.starts_with("[watch:w] m (late:"), "{told}");
    assert_eq!(told.matches("[watch:").count(), 1, "{told}");
    rig.await_nothing_left();
    assert_eq!(resumed.final_got(), "");
    assert_eq!(rig.unread(), "");
}

fn a_running_mcp_server_goes_on_answering(rig: &Rig) {
    install_release(rig, RELEASE);
    let mut client = Client::new(rig, "c");
    client.ok("watch", json!({ "name": "before", "path": "done" }));
    client.ok("watch", json!({ "name": "far", "after": "1h" }));

    install_today_under(rig, "before");
    assert_has(&client.ok("list", json!({})), "before: armed");
    // The server's own file is gone, so today's binary runs these two.
    client.ok("watch", json!({ "name": "after", "path": "done" }));
    let log = json!({ "name": "log", "log": "app.log", "pattern": "error", "once": true });
    client.ok("watch", log);
    rig.write("project/done", "");
    rig.write("project/app.log", "ERROR one\n");
    for name in ["before", "after", "log"] {
        rig.await_state(name, "met");
    }
    assert_has(&client.ok("stop", json!({ "name": "far" })), "stopped far");
    rig.await_nothing_left();

    let told = client.ok("inbox", json!({}));
    for wanted in ["[watch:before]", "[watch:after]", "ERROR one"] {
        assert_eq!(told.matches(wanted).count(), 1, "{wanted}:\n{told}");
    }
    assert_eq!(client.ok("inbox", json!({})), "nothing is unread");
    assert_eq!(client.quit(), Some(0));
}
