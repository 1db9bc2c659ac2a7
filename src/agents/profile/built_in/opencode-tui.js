import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { createEffect, createRoot } from "solid-js";

// This part runs in each terminal of OpenCode 2, so it knows the pane, and ends when the user quits.
export default { id: "agent-watch", setup };

/** Tells agent-watch which conversations this terminal has. The profile's `tabsFile` names the file. */
class TabsFile {
  constructor() {
    const state = process.env.XDG_STATE_HOME || path.join(os.homedir(), ".local/state");
    const folder = path.join(state, "opencode/agent-watch");
    fs.mkdirSync(folder, { recursive: true });
    // A terminal that quits does not clean up its plugins.
    for (const name of fs.readdirSync(folder)) {
      const hasEnded = !fs.existsSync(`/proc/${parseInt(name)}`);
      if (hasEnded) fs.rmSync(path.join(folder, name), { force: true });
    }
    this.path = path.join(folder, `${process.pid}.json`);
  }

  write(tabs) {
    const json = JSON.stringify(tabs);
    if (json === this.json) return;
    fs.writeFileSync(`${this.path}.new`, json);
    fs.renameSync(`${this.path}.new`, this.path);
    this.json = json;
  }

  remove() {
    fs.rmSync(this.path, { force: true });
  }
}

function setup({ client, data, ui }) {
  const tabsFile = new TabsFile();
  // One for each conversation that this terminal has shown. The tab bar also has those of other terminals.
  const waiters = new Map();
  let shown;

  async function wake(sessionID, text) {
    // A service that is down is found out before anything has been sent.
    await client.session.get({ sessionID }).catch((error) => {
      throw new Refusal(error.message);
    });
    await client.session.prompt({ sessionID, text, delivery: "queue" }).catch((error) => {
      const isAnswerOfService = error._tag !== undefined;
      throw isAnswerOfService ? new Refusal(error.message) : error;
    });
    // The user may have closed its tab.
    if (sessionID !== shown) ui.tabs.open(sessionID);
  }

  function conversationOnScreen() {
    const route = ui.router.current();
    if (route.type === "session" && data.session.get(route.sessionID)) {
      return data.session.root(route.sessionID);
    }
  }

  function stopAll() {
    for (const waiter of waiters.values()) waiter.stop();
  }

  // This runs again whenever anything changes that it has read.
  function update() {
    const onScreen = conversationOnScreen();
    // A hook learns as it starts whether its conversation is on the screen.
    if (onScreen !== shown) stopAll();
    shown = onScreen;
    if (shown && !waiters.has(shown)) {
      waiters.set(shown, new Waiter("opencode", shown, (text) => wake(onScreen, text)));
    }

    const conversations = {};
    for (const id of waiters.keys()) {
      for (const member of [id, ...data.session.family(id)]) conversations[member] = id;
    }
    tabsFile.write({ shown, conversations });

    for (const [id, waiter] of waiters) {
      if (data.session.status(id) === "idle") waiter.start();
      else waiter.stop();
    }
  }

  const stopUpdating = createRoot((dispose) => {
    createEffect(update);
    return dispose;
  });
  const stopListening = data.on("session.deleted", ({ data: { sessionID } }) => {
    waiters.get(sessionID)?.stop();
    waiters.delete(sessionID);
    update();
  });
  return () => {
    stopUpdating();
    stopListening();
    stopAll();
    tabsFile.remove();
  };
}
