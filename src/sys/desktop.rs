//! Desktop notifications.

use std::collections::HashMap;
use std::path::Path;

use zbus::blocking::Connection;
use zbus::blocking::connection::Builder;
use zbus::zvariant::Value;

use super::bus;
use crate::domain::seat::Environment;
use crate::domain::time::SECOND;

pub const BUS_VARIABLE: &str = "DBUS_SESSION_BUS_ADDRESS";
const SERVICE: &str = "org.freedesktop.Notifications";

/// Tries the bus that the arming caller had, then the user's. Without a service, nothing happens.
pub fn notify(callers: &Environment, runtime: &Path, summary: String, body: &str) {
    // Any other kind of address could start a program or reach the network.
    let address = callers.get(BUS_VARIABLE).filter(|address| address.starts_with("unix:")).cloned();
    let users_bus = runtime.join("bus");
    // A service may read the body as markup.
    let body = body.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    bus::with_deadline(2 * SECOND, move || {
        let show = |bus: zbus::Result<Connection>| {
            let (actions, hints) = (Vec::<&str>::new(), HashMap::<&str, Value>::new());
            let arguments = ("agent-watch", 0_u32, "", &summary, &body, actions, hints, -1_i32);
            bus?.call_method(Some(SERVICE), "/org/freedesktop/Notifications", Some(SERVICE), "Notify", &arguments)
        };
        address.is_some_and(|address| show(Builder::address(address.as_str()).and_then(Builder::build)).is_ok())
            || show(bus::open(&users_bus)).is_ok()
    });
}
