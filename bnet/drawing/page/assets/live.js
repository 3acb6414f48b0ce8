// The backend of `bnet view`: it asks the server, and watches the file through it.

import { start } from "./app.js";
import { byId, changed, make } from "./dom.js";
import { state, subscribe, update } from "./store.js";
import { answeredScene } from "./sync.js";

const WATCH_MILLISECONDS = 250;
const KEEP_MILLISECONDS = 300;
const RETRY_MILLISECONDS = 3000;
const STOPPED = "bnet view has stopped. Start it again, and its new page offers to restore these findings and pins.";
let board = null; // the server sends a board only when it is another than this

async function ask(action, { findings, parameters }, more = {}) {
  const body = JSON.stringify({ findings, parameters, ...more });
  const response = await fetch(action, { method: "POST", body }).catch(() => Promise.reject(new Error(STOPPED)));
  if (!response.ok) throw new Error(`bnet view refused the request: ${response.statusText}`);
  return response.json();
}

const backend = {
  opening: () => ask("opening", state.scene),
  details: (scene, node) => ask("details", scene, { node }),
  advice: (scene, target) => ask("advice", scene, { target }),
  async answer(scene) {
    const known = board;
    const reply = await ask("answer", scene, { board: known?.key ?? "" });
    const sent = reply.board === "same" ? known : reply.board;
    if (sent && sent.key !== board?.key) board = sent;
    return { ...reply, board: sent && board };
  },
};

async function download(format) {
  const { text, name, refusal } = await ask("picture", answeredScene(state), { format, pins: state.scene.pins })
    .catch((error) => ({ refusal: error.message }));
  if (refusal) return update({ hint: { text: refusal } });
  const href = URL.createObjectURL(new Blob([text]));
  make("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

async function copy() {
  await navigator.clipboard.writeText(byId("command").textContent);
  byId("copy").textContent = "Copied";
  setTimeout(() => (byId("copy").textContent = "Copy"), 1500);
}

// What the user has changed is kept for a restart, once the hands are still.
let keeping = null;
subscribe(({ scene, past, future }) => {
  if (!changed(subscribe, scene) || !(past.length || future.length)) return;
  clearTimeout(keeping);
  keeping = setTimeout(() => ask("keep", scene, { pins: scene.pins }).catch(() => {}), KEEP_MILLISECONDS);
});

let failed = null; // the scene that could not be answered; another is worth a new try

async function watch() {
  const stamp = await fetch("stamp").then((response) => (response.ok ? response.text() : null), () => null);
  failed = state.failure ? failed ?? state.scene : null;
  if (stamp === null) update({ failure: STOPPED });
  else if (stamp !== state.stamp || (failed && (failed !== state.scene || state.failure === STOPPED))) {
    update({ stamp, failure: "" });
  }
  setTimeout(watch, stamp === null ? RETRY_MILLISECONDS : WATCH_MILLISECONDS);
}

byId("downloads").hidden = false;
byId("download-svg").onclick = () => download("svg");
byId("download-html").onclick = () => download("html");
byId("copy").onclick = copy;
await watch();
start(backend);
