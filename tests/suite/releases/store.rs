//! Stores that earlier releases wrote, and ones that cannot be used.

use serde_json::{Value, json};

use crate::rig::{Rig, STORE, assert_has, assert_keeps_values};

const FORMAT_1: &[u8] = include_bytes!("../../stores/format-1.db");
/// That release wrote it. Its times were then moved two years back, and its host and boot were made up, before the
/// release printed its answers. So they are the same on any machine and on any later day.
const CCA3A84: &[u8] = include_bytes!("../../stores/cca3a84.db");

/// `answers` has each command with the JSON that the store's own release printed.
#[track_caller]
fn assert_answers_as_before(rig: &Rig, answers: &str) {
    let answers: Value = serde_json::from_str(answers).unwrap();
    for (words, then) in answers.as_object().unwrap() {
        assert_keeps_values(&rig.json(words), then, words);
    }
}

#[test]
fn a_store_of_format_1_opens_whole() {
    let rig = Rig::embedded();
    rig.write(STORE, FORMAT_1);
    assert_answers_as_before(&rig, include_str!("../../stores/format-1.json"));
    rig.ok("start --name new --when-path / --message m");
    rig.await_state("new", "met");
    assert_eq!(
        rig.json("status --read-only")["stale"],
        json!(["exit", "file", "path", "probe"])
    );
}

#[test]
fn a_store_of_cca3a84_opens_whole() {
    let rig = Rig::embedded();
    rig.write(STORE, CCA3A84);
    assert_answers_as_before(&rig, include_str!("../../stores/cca3a84.json"));
    rig.ok("start --name new --when-path / --message m");
    rig.await_state("new", "met");
}

#[test]
fn what_cca3a84_owed_is_still_owed_within_a_day() {
    let rig = Rig::embedded();
    rig.write(STORE, CCA3A84);
    let post_now = "UPDATE notices SET transit = json_set(transit, '$.since', unixepoch() * 1000)";
    rig.open_store().execute_batch(post_now).unwrap();
    let status = rig.json("status --read-only");
    let undelivered = json!([
        { "watch": "owed", "owed": true },
        { "watch": "agent-quit", "owed": true },
        { "watch": "unknown", "owed": false },
    ]);
    assert_keeps_values(&status["undelivered"], &undelivered, "undelivered");
}

#[test]
fn a_store_that_is_newer_or_damaged_is_reported_and_left_as_it_is() {
    let rig = Rig::embedded();
    let mut newer = FORMAT_1.to_vec();
    // The last byte of `user_version`.
    newer[63] = 99;
    let cases: [(&[u8], &str); 4] = [
        (&newer, "newer"),
        (b"", "damaged"),
        (b"text", "damaged"),
        (&FORMAT_1[..5000], "damaged"),
    ];
    for (bytes, cause) in cases {
        rig.write(STORE, bytes);
        for words in ["list", "start --name w --when true --message m"] {
            assert_has(&rig.exits(1, words).err, cause);
        }
        assert!(std::fs::read(rig.path(STORE)).unwrap() == bytes);
    }
    rig.await_nothing_left();
}

#[test]
fn a_row_that_cannot_be_decoded_is_reported_and_the_others_work() {
    let rig = Rig::embedded();
    rig.ok("start --name bad --when-path / --message m");
    rig.ok("start --name good --when-path done --message m");
    rig.await_state("bad", "met");
    let store = rig.open_store();
    store
        .execute_batch(
            "UPDATE watches SET spec = '{' WHERE name = 'bad'; UPDATE notices SET content = '[]'",
        )
        .unwrap();
    for words in ["list", "status"] {
        assert_has(&rig.exits(0, words).err, "a record of bad cannot be read");
    }
    assert_has(
        &rig.exits(1, "doctor").out,
        "a record of bad cannot be read",
    );
    rig.write("done", "");
    rig.await_state("good", "met");
    assert_eq!(rig.ok("inbox"), "[watch:good] m\n");
    rig.ok("stop bad");
    rig.ok("clear");
    assert_eq!(rig.exits(0, "list").err, "");
}
