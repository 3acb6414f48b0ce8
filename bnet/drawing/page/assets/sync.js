// Keeps the store's answers in step with its questions. A backend has:
//   opening()               {scene} as the command asked for it; none while the file has a fault
//   answer(scene)           {board, about, beliefs, priors, strategy, evidence, problems, unused}; or in place
//                           of the numbers, `early`: {finding, decision, options}, for a finding that
//                           comes after an open decision
//   details(scene, node)    a node's table
//   advice(scene, target, isWanted)   {ranking: [node, bits] each, notes} or {refusal}; null once it is unwanted
// A discrete node's belief is an array, a number's is {mean, sd}, and one that is not known is null.

import { findingText, isFixed, labelOf, nodesOf, withoutReplaced } from "./scene.js";
import { isCurrent, isSettled, questionKey, state, subscribe, update } from "./store.js";

const MOST_REMEMBERED = 8;
const AFTER_PAINT_MILLISECONDS = 60;

// One request of a kind at a time. What changes meanwhile goes with the next, so nothing lags behind.
function follow(name, keyOf, load, { delay = 0, receive = () => ({}) } = {}) {
  let isBusy = false;
  const wanted = () => {
    const key = state.failure ? null : keyOf(state);
    return key === state[name]?.key ? null : key;
  };
  subscribe(async () => {
    if (isBusy || wanted() === null) return;
    isBusy = true;
    if (delay) await new Promise((resume) => setTimeout(resume, delay));
    const key = wanted();
    let changes = {};
    try {
      const loaded = key === null ? null : await load(state, () => keyOf(state) === key);
      const value = { ...loaded, key };
      if (loaded) changes = { [name]: value, ...receive(value) };
    } catch (error) {
      changes = { failure: error.message };
    }
    isBusy = false;
    update(changes);
  });
}

// A finding that comes after an open decision says that the decision has been taken: as advised, or
// else in the only way that allows the finding. The reply lists those choices as `assumed`.
async function withChoicesMade(ask, scene) {
  const reply = await ask(scene);
  if (!reply.early) return reply;
  const { early: { finding, decision, options }, board } = reply;
  async function taking(option, answer) {
    const choice = ["given", decision, option];
    const found = await answer({ ...scene, findings: [...scene.findings, choice] });
    return { ...found, assumed: [...(found.assumed ?? []), choice] };
  }
  const isPossible = ({ beliefs, early }) => beliefs || early;
  const isAction = ([option, name]) => option === "do" || nodesOf(board).get(name)?.box.kind === "decision";
  const before = await ask({ ...scene, findings: scene.findings.filter((own, n) => n < finding || isAction(own)) });
  const rows = before.strategy?.rows.filter((row) => row.decision === decision) ?? [];
  const advised = rows.length === 1 && (await taking(rows[0].choice, (next) => withChoicesMade(ask, next)));
  if (isPossible(advised)) return advised;
  const tried = await Promise.all(options.map((option) => taking(option, ask)));
  const possible = tried.filter(isPossible);
  if (!possible.length) return advised || tried[0];
  if (possible.length === 1 && possible[0].beliefs) return possible[0];
  const text = `${findingText(board, scene.findings[finding])} comes after the decision ${labelOf(board, decision)}. Click the option that was taken.`;
  return { ...reply, problems: [{ text, findings: [finding] }, ...reply.problems] };
}

// The scene that the latest reply answers.
export const answeredScene = ({ scene, reply }) => ({ ...scene, findings: [...scene.findings, ...(reply?.assumed ?? [])] });

export function lastFinding({ scene, reply }) {
  return scene.findings.findLast((_, number) => !reply.unused.some(([unused]) => unused === number));
}

// The pinned node that advice is about.
export function adviceTarget({ scene, board }) {
  return scene.pins.find((name) => nodesOf(board).get(name)?.box.kind === "discrete" && !isFixed(scene, name));
}

const replyKey = ({ isOpened, opening, stamp, scene }) => (isOpened || opening ? questionKey(stamp, scene) : null);

export const baselineKey = (state) => (isCurrent(state) && lastFinding(state) ? state.reply.key : null);

export function adviceKey(state) {
  const target = isCurrent(state) ? adviceTarget(state) : undefined;
  return target === undefined ? null : state.reply.key + target;
}

function detailsKey(state) {
  const isKnown = state.board && nodesOf(state.board).has(state.selected) && isSettled(state);
  return isKnown ? JSON.stringify([state.stamp, state.scene.parameters, state.selected]) : null;
}

export function synchronise(backend) {
  const replies = new Map();

  async function answer(stamp, scene) {
    const key = questionKey(stamp, scene);
    const reply = replies.get(key) ?? (await withChoicesMade(backend.answer, scene));
    replies.delete(key);
    replies.set(key, reply);
    if (replies.size > MOST_REMEMBERED) replies.delete(replies.keys().next().value);
    return reply;
  }

  function receive(reply) {
    const board = reply.board ?? state.board;
    const scene = withoutReplaced(state.scene, reply.about.parameters);
    const selected = state.board ? state.selected : board?.boxes.find(({ isTop }) => isTop)?.members[0][0] ?? null;
    return { board, scene, selected, shown: reply.beliefs ? reply : board === state.board ? state.shown : null };
  }

  const later = { delay: AFTER_PAINT_MILLISECONDS };
  follow("opening", ({ stamp, isOpened }) => (isOpened ? null : stamp), () => backend.opening(), {
    receive: ({ scene, hint }) => (scene ? { scene, isOpened: true, hint: hint ?? state.hint } : {}),
  });
  follow("reply", replyKey, ({ stamp, scene }) => answer(stamp, scene), { receive });
  follow("details", detailsKey, ({ scene, selected }) => backend.details(scene, selected), later);
  follow("baseline", baselineKey, (state) => {
    const last = lastFinding(state);
    return answer(state.stamp, { ...state.scene, findings: state.scene.findings.filter((f) => f !== last) });
  }, later);
  follow("advice", adviceKey, (state, isWanted) => backend.advice(answeredScene(state), adviceTarget(state), isWanted), later);
}
