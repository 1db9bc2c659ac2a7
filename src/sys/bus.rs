//! The systemd user manager, over D-Bus.

use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use zbus::blocking::Connection;
use zbus::blocking::connection::Builder;
use zbus::zvariant::{DynamicType, OwnedObjectPath, OwnedValue, Type, Value};

use super::clock;
use crate::domain::time::{Millis, duration};

/// With a margin, so that a command gives up within five seconds.
const PATIENCE: Millis = 4000;
const SYSTEMD: &str = "org.freedesktop.systemd1";
const MANAGER_PATH: &str = "/org/freedesktop/systemd1";
const MANAGER: &str = "org.freedesktop.systemd1.Manager";

#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "the systemd user bus at {} does not answer: {cause}. Check XDG_RUNTIME_DIR and `loginctl enable-linger`, \
     or set AGENT_WATCH_SCHEDULER=embedded",
    socket.display()
)]
pub struct Unreachable {
    socket: PathBuf,
    cause: String,
}

#[derive(Debug, thiserror::Error)]
#[error("systemd refused: {text}")]
pub struct Refusal {
    name: String,
    text: String,
}

/// Whether the error is systemd's refusal of that name, such as `UnitExists`.
pub fn is_refusal(error: &anyhow::Error, name: &str) -> bool {
    error.downcast_ref::<Refusal>().is_some_and(|refusal| refusal.name.rsplit('.').next() == Some(name))
}

pub type Properties<'a> = Vec<(&'a str, Value<'a>)>;

pub struct Unit {
    pub name: String,
    pub description: String,
    pub active: bool,
    pub path: OwnedObjectPath,
}

/// Runs `work` on a thread of its own, and gives up on it after `limit`: connecting can hang.
pub fn with_deadline<T: Send + 'static>(limit: Millis, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(work()));
    receiver.recv_timeout(duration(limit)).ok()
}

pub fn open(socket: &Path) -> zbus::Result<Connection> {
    Builder::async_io_unix_stream(UnixStream::connect(socket)?).build()
}

#[derive(Clone)]
pub struct Manager {
    connection: Connection,
    runtime: PathBuf,
}

impl Manager {
    /// Agents' shells often have a foreign `DBUS_SESSION_BUS_ADDRESS`, so that is not asked.
    pub fn connect(runtime: &Path) -> Result<Self, Unreachable> {
        let socket = runtime.join("bus");
        let (address, runtime) = (socket.clone(), runtime.to_owned());
        let connected = with_deadline(PATIENCE, move || -> zbus::Result<Self> {
            let stream = UnixStream::connect(address)?;
            let connection = Builder::async_io_unix_stream(stream).method_timeout(duration(PATIENCE)).build()?;
            let manager = Self { connection, runtime };
            manager.send::<()>(MANAGER_PATH, "org.freedesktop.DBus.Peer", "Ping", &())?;
            Ok(manager)
        });
        let cause = match connected {
            Some(Ok(manager)) => return Ok(manager),
            Some(Err(error)) => error.to_string(),
            None => "no reply in time".into(),
        };
        Err(Unreachable { socket, cause })
    }

    /// While the manager executes itself anew it is off the bus, so such a call is made again.
    fn send<R: DeserializeOwned + Type>(
        &self,
        path: &str,
        interface: &str,
        method: &str,
        body: &(impl Serialize + DynamicType),
    ) -> zbus::Result<R> {
        let deadline = clock::awake() + PATIENCE - 500;
        loop {
            match self.connection.call_method(Some(SYSTEMD), path, Some(interface), method, body) {
                Err(error) if is_away(&error) && self.runtime.join("systemd").exists() && clock::awake() < deadline => {
                    clock::sleep(50)
                }
                reply => return reply?.body().deserialize(),
            }
        }
    }

    fn explain(&self, error: zbus::Error) -> anyhow::Error {
        match &error {
            zbus::Error::MethodError(name, text, _) if !is_away(&error) => {
                Refusal { name: name.to_string(), text: text.clone().unwrap_or_default() }.into()
            }
            _ => Unreachable { socket: self.runtime.join("bus"), cause: error.to_string() }.into(),
        }
    }

    pub fn call<R: DeserializeOwned + Type>(&self, method: &str, body: &(impl Serialize + DynamicType)) -> Result<R> {
        self.send(MANAGER_PATH, MANAGER, method, body).map_err(|error| self.explain(error))
    }

    pub fn property(&self, unit: &Unit, name: &str) -> Result<OwnedValue> {
        let body = ("org.freedesktop.systemd1.Unit", name);
        self.send(unit.path.as_str(), "org.freedesktop.DBus.Properties", "Get", &body)
            .map_err(|error| self.explain(error))
    }

    pub fn start_transient(&self, name: &str, properties: &Properties, aux: &[(&str, &Properties)]) -> Result<()> {
        self.call::<OwnedObjectPath>("StartTransientUnit", &(name, "fail", properties, aux)).map(drop)
    }

    pub fn start(&self, unit: &str) -> Result<()> {
        self.call::<OwnedObjectPath>("StartUnit", &(unit, "replace")).map(drop)
    }

    /// Only asks: the unit may still be stopping afterwards.
    pub fn stop(&self, unit: &str) -> Result<()> {
        match self.call::<OwnedObjectPath>("StopUnit", &(unit, "replace")) {
            Err(error) if !is_refusal(&error, "NoSuchUnit") => Err(error),
            _ => Ok(()),
        }
    }

    /// The loaded units whose names match.
    pub fn units(&self, patterns: &[&str]) -> Result<Vec<Unit>> {
        type Row = (String, String, String, String, String, String, OwnedObjectPath, u32, String, OwnedObjectPath);
        let rows: Vec<Row> = self.call("ListUnitsByPatterns", &(&[] as &[&str], patterns))?;
        let unit = |(name, description, _, state, _, _, path, _, job, _): Row| {
            let active = job == "start" || matches!(state.as_str(), "active" | "activating" | "reloading");
            Unit { name, description, active, path }
        };
        Ok(rows.into_iter().filter(|row| row.2 != "not-found").map(unit).collect())
    }
}

fn is_away(error: &zbus::Error) -> bool {
    let causes = ["NoReply", "ServiceUnknown", "NameHasNoOwner", "Disconnected", "Spawn."];
    matches!(error, zbus::Error::MethodError(name, ..) if causes.iter().any(|cause| name.contains(cause)))
}
