// Joins the store, its renderers and a backend: the server, or the program in a single file.

import { camera, renderDiagram } from "./diagram.js";
import { byId } from "./dom.js";
import { renderFinder } from "./finder.js";
import { renderInsights } from "./insights.js";
import { ZOOM, onKey } from "./keys.js";
import { renderPanel } from "./panel.js";
import { renderSliders } from "./sliders.js";
import { commit, keepInAddress, redo, state, subscribe, undo, update } from "./store.js";
import { renderStrategy } from "./strategy.js";
import { synchronise } from "./sync.js";

const RENDERERS = [renderDiagram, renderStrategy, renderPanel, renderSliders, renderInsights, renderFinder];

export function start(backend) {
  let isDue = false;
  // Once for all the changes of one event. Rendering moves the focus, which may change the state again.
  subscribe(() => {
    if (isDue) return;
    isDue = true;
    queueMicrotask(() => {
      isDue = false;
      for (const render of RENDERERS) render(state);
    });
  });
  keepInAddress();
  synchronise(backend);
  addEventListener("keydown", onKey);
  const buttons = {
    "zoom-in": () => camera.zoom(ZOOM),
    "zoom-out": () => camera.zoom(1 / ZOOM),
    fit: () => camera.fit(),
    clear: () => commit({ findings: [] }),
    reset: () => commit({ parameters: [] }),
    restore: () => commit(state.opening.earlier),
    changed: () => byId("parameters").querySelector(".changed").scrollIntoView({ block: "nearest" }),
    undo,
    redo,
  };
  for (const [id, action] of Object.entries(buttons)) byId(id).onclick = action;
  update({});
}
