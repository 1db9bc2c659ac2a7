//! Desktop notifications, against a service on a private bus.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use zbus::blocking::connection::Builder;
use zbus::zvariant::OwnedValue;

use crate::rig::{Rig, await_text};

struct Service(Arc<Mutex<String>>);

#[zbus::interface(name = "org.freedesktop.Notifications")]
impl Service {
    #[expect(clippy::too_many_arguments, reason = "the interface has them")]
    fn notify(
        &self,
        _app: &str,
        _replaces: u32,
        _icon: &str,
        summary: &str,
        body: &str,
        _actions: Vec<String>,
        _hints: HashMap<String, OwnedValue>,
        _expiry: i32,
    ) -> u32 {
        self.0
            .lock()
            .unwrap()
            .push_str(&format!("{summary}|{body}\n"));
        1
    }
}

#[test]
#[ignore = "needs a bus: run scripts/test"]
fn only_a_wake_notifies_and_no_service_is_no_trouble() {
    let rig = Rig::systemd();
    let pane = rig.reader("work");
    rig.settings("notify = true");
    pane.tell("unheard", "m");
    pane.await_got("[watch:unheard]");
    rig.await_nothing_left();

    let shown = Arc::<Mutex<String>>::default();
    let bus =
        Builder::address(format!("unix:path={}", rig.path("run/bus").display()).as_str()).unwrap();
    let bus = bus
        .serve_at("/org/freedesktop/Notifications", Service(shown.clone()))
        .unwrap();
    let _service = bus
        .name("org.freedesktop.Notifications")
        .unwrap()
        .build()
        .unwrap();
    rig.write("log", "ERROR\n");
    rig.ok("add --name quiet --session work --file log --pattern ERROR --from-start");
    rig.await_field("quiet", "matches", 1);
    pane.tell("w", "<b>done</b>");
    let shown = await_text("\n", || shown.lock().unwrap().clone());
    assert_eq!(shown, "agent-watch: w|[watch:w] &lt;b&gt;done&lt;/b&gt;\n");
}
