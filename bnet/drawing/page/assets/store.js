// The page's one store of state. Everything on the screen, and the address, is rendered from it.
//
// The scene is the user's work, and no reply adds to it. Only a value that the file has replaced is dropped.
//   findings    [option, node, value] each; the option is given, likelihood, do or event
//   parameters  [name, value as typed, the file's value at that time] each
//   pins        names of nodes

const MOST_UNDONE = 200;
const EMPTY = { findings: [], parameters: [], pins: [] };

export let state = {
  scene: EMPTY,
  past: [],
  future: [],
  gesture: null, // what is being dragged; all its changes are undone as one
  isOpened: false, // whether the scene has come from the address or from the command
  selected: null, // a node's name
  search: null, // the text that filters the list of nodes; null while the list is closed
  hint: null, // {node, text}: why what was typed was not taken
  stamp: "", // changes when the model's file does
  failure: "", // why the backend cannot be reached
  // What the backend has said, each with the `key` of the question that it answers.
  opening: null,
  reply: null,
  baseline: null, // the reply without the last finding
  advice: null,
  details: null,
  board: null, // the layout and the nodes
  shown: null, // the latest reply that has beliefs for this board
};

const listeners = [];

export const subscribe = (listener) => listeners.push(listener);

export function update(changes) {
  state = { ...state, ...changes };
  for (const listener of listeners) listener(state);
}

export function commit(changes, gesture = null) {
  const scene = { ...state.scene, ...changes };
  if (JSON.stringify(scene) === JSON.stringify(state.scene)) return update({ hint: null });
  const isSameGesture = gesture !== null && gesture === state.gesture;
  const past = isSameGesture ? state.past : [...state.past.slice(-MOST_UNDONE), state.scene];
  update({ scene, past, future: [], gesture, hint: null });
}

function travel(from, to) {
  if (!state[from].length) return;
  const lists = { [from]: state[from].slice(0, -1), [to]: [...state[to], state.scene] };
  update({ scene: state[from].at(-1), ...lists, gesture: null, hint: null });
}

export const undo = () => travel("past", "future");
export const redo = () => travel("future", "past");

// A function of one object that is worked out once for each.
export function remembered(derive) {
  const results = new WeakMap();
  return (key) => results.get(key) ?? results.set(key, derive(key)).get(key);
}

const sceneKey = remembered(({ findings, parameters }) => JSON.stringify([findings, parameters]));

export const questionKey = (stamp, scene) => stamp + sceneKey(scene);
export const isSettled = ({ reply, stamp, scene }) => reply?.key === questionKey(stamp, scene);

// Whether the numbers on the screen answer the findings and parameters on the screen.
export const isCurrent = (state) =>
  isSettled(state) && state.shown === state.reply && !state.reply.isOld && !state.failure;

export function isScene(scene) {
  const isText = (value) => typeof value === "string";
  const isWeights = (value) => value.every(([name, weight]) => isText(name) && weight >= 0);
  const isFinding = ([option, node, value]) => isText(node) &&
    (option === "likelihood" ? isWeights(value) : ["given", "do", "event"].includes(option) && isText(value));
  try {
    return scene.findings.every(isFinding) && scene.pins.every(isText) &&
      scene.parameters.every(([name, value]) => isText(name) && isText(value));
  } catch {
    return false;
  }
}

function readAddress() {
  if (!location.hash) return;
  try {
    const scene = { ...EMPTY, ...JSON.parse(decodeURIComponent(location.hash.slice(1))) };
    if (!isScene(scene)) throw new TypeError();
    state.isOpened ? commit(scene) : update({ scene, isOpened: true });
  } catch {
    update({ hint: { text: "The end of this address is damaged, so its findings were not entered." } });
  }
}

export function keepInAddress() {
  readAddress();
  addEventListener("hashchange", readAddress);
  let written = null;
  subscribe(({ scene, gesture, isOpened }) => {
    // Browsers ration changes of address, so a drag is written when it ends.
    if (scene === written || gesture !== null || !isOpened) return;
    written = scene;
    try {
      history.replaceState(null, "", `#${encodeURIComponent(JSON.stringify(scene))}`);
    } catch {
      written = null;
    }
  });
}
