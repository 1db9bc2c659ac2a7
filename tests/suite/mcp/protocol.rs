//! What the tools say of themselves, what they do, and what they make of a client that strays.

use std::net::TcpListener;

use serde_json::json;

use super::client::Client;
use crate::rig::{Rig, assert_has, assert_lacks, await_text};

on_both_schedulers!(each_kind_of_watch_is_armed_and_met);

fn each_kind_of_watch_is_armed_and_met(rig: &Rig) {
    let mut client = Client::new(rig, "c");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    for arguments in [
        json!({ "name": "time", "after": 1, "message": "look again" }),
        json!({ "name": "port", "port": port }),
        json!({ "name": "path", "path": "out/*.bin", "timeout": "5m" }),
        json!({ "name": "log", "log": "app.log", "pattern": "error", "once": true }),
    ] {
        assert_has(&client.ok("watch", arguments), "End your turn");
    }
    client.ok("watch", json!({ "name": "later", "at": "12:00" }));
    rig.write("project/out/a.bin", "");
    rig.write("project/app.log", "ERROR one\n");
    let mut told = String::new();
    for wanted in ["] look again", "[watch:port]", "out/a.bin", "ERROR one"] {
        await_text(wanted, || {
            told += &client.ok("inbox", json!({}));
            told.clone()
        });
    }
    assert_eq!(told.matches("[watch:").count(), 4, "{told}");
    assert_has(&client.ok("list", json!({})), "later: armed");
    let stopped = client.ok("stop", json!({ "name": "later" }));
    assert_has(&stopped, "stopped later");
    assert_lacks(&client.ok("list", json!({})), "later");
    assert_eq!(client.quit(), Some(0));
}

#[test]
fn the_schemas_are_small_and_true() {
    let rig = Rig::embedded();
    let mut client = Client::new(&rig, "c");
    let tools = client.request("tools/list", json!({}))["result"]["tools"].take();
    assert!(tools.to_string().len() < 6000);
    let mut hints = Vec::new();
    for tool in tools.as_array().unwrap() {
        let name = tool["name"].as_str().unwrap();
        let hint = |key: &str| tool["annotations"][key] == true;
        let keys = ["readOnlyHint", "destructiveHint", "openWorldHint"];
        hints.push((name, keys.map(hint)));
        assert_eq!(tool["_meta"]["anthropic/alwaysLoad"], true);

        // The refusal of an unknown argument lists all that are known.
        let refusal = client.call(name, json!({ "x": 1 })).unwrap_err();
        let mut known: Vec<&str> = refusal.split('`').skip(3).step_by(2).collect();
        let properties = tool["inputSchema"]["properties"].as_object().unwrap();
        let mut described: Vec<&str> = properties.keys().map(String::as_str).collect();
        known.sort();
        described.sort();
        assert_eq!(known, described);
    }
    let wanted = [
        ("watch", [false, false, false]),
        ("watch_pr", [false, false, true]),
        ("list", [true, false, false]),
        ("inbox", [false, false, false]),
        ("stop", [false, true, false]),
    ];
    assert_eq!(hints, wanted);
}

#[test]
fn what_the_schema_does_not_have_is_refused_and_the_server_goes_on() {
    let rig = Rig::embedded();
    let mut client = Client::new(&rig, "c");
    for key in "when command session socket sender replace cwd env repo host".split(' ') {
        let arguments = json!({ "after": "1h", key: "touch ran" });
        client.refused("watch", arguments, "unknown field");
        client.refused("watch_pr", json!({ key: "touch ran" }), "unknown field");
    }
    let cases = [
        (json!({}), "just one of"),
        (json!({ "after": "1m", "port": 80 }), "just one of"),
        (json!({ "log": "a.log" }), "go together"),
        (json!({ "log": "a.log", "pattern": "(" }), "pattern"),
        (json!({ "path": ["a"] }), "bad arguments"),
        (json!({ "path": "" }), "empty"),
        (json!({ "path": "a\0b" }), "no file can have"),
        (json!({ "after": -1 }), "whole number"),
        (json!({ "after": "31d" }), "30 days"),
        (json!({ "after": "1m", "name": "../a" }), "bad name"),
        (json!({ "after": 9, "message": "a".repeat(5000) }), "4 KiB"),
        (json!({ "port": 0 }), "1-65535"),
        (json!({ "port": "db.invalid:5432" }), "always loopback"),
    ];
    for (arguments, cause) in cases {
        client.refused("watch", arguments, cause);
    }
    client.refused("run", json!({ "command": "touch ran" }), "no tool named");
    client.refused("list", json!({ "all_seats": true }), "unknown field");
    client.refused("stop", json!({}), "missing field `name`");
    assert!(client.call("watch", json!("touch ran")).is_err());
    client.send("this is no JSON");
    assert!(client.request("resources/read", json!({}))["error"].is_object());
    assert_eq!(client.ok("list", json!({})), "no watches");
    assert_eq!(rig.json("list --all"), json!([]));
}

#[test]
fn a_client_may_discover_the_server_and_leave() {
    let rig = Rig::embedded();
    let mut client = Client::connect(&mut Client::command(&rig, "c"));
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": { "name": "test", "version": "1" },
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let reply = client.request("server/discover", json!({ "_meta": meta }));
    assert_has(
        &reply["result"]["instructions"].to_string(),
        "end your turn",
    );
    assert_eq!(client.quit(), Some(0));
    assert_eq!(rig.ok("mcp"), "");
}

#[test]
fn no_program_of_the_projects_is_run_as_the_sender() {
    let rig = Rig::embedded();
    let mut client = Client::new(&rig, "c");
    rig.script("project/send", "touch ~/ran");
    rig.settings("sender = 'send'");
    client.refused("watch", json!({ "after": "1h" }), "inside the project");
    rig.sh("mv project/send bin/send");
    client.ok("watch", json!({ "after": "1h" }));
}

#[test]
fn empty_arguments_count_as_absent() {
    let rig = Rig::embedded();
    let mut client = Client::new(&rig, "c");
    let filled = json!({ "after": "1h", "at": "", "path": "", "port": 0, "log": "", "pattern": "", "once": false, "message": "", "name": "", "timeout": "" });
    assert_has(&client.ok("watch", filled), "armed reminder");
}

#[test]
fn a_line_that_cannot_be_parsed_gets_an_error() {
    let rig = Rig::embedded();
    let mut client = Client::new(&rig, "c");
    client.send("{not json");
    assert_eq!(client.next_reply()["error"]["code"], -32700);
    client.send(r#"{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"watch","arguments":{"message":"\ud83d"}}}"#);
    let reply = client.next_reply();
    assert_eq!(
        (&reply["id"], &reply["error"]["code"]),
        (&json!(7), &json!(-32600))
    );
    assert_eq!(client.ok("list", json!({})), "no watches");
}

#[test]
fn many_unnamed_calls_at_once_each_get_a_name() {
    let rig = Rig::embedded();
    let mut client = Client::new(&rig, "c");
    for id in 0..30 {
        let params = json!({ "name": "watch", "arguments": { "after": "1h" } });
        client.send(
            &json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params })
                .to_string(),
        );
    }
    for _ in 0..30 {
        assert_has(&client.next_reply().to_string(), "armed reminder");
    }
    assert_eq!(rig.json("status")["live"], 30);
}
