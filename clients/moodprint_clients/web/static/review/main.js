// The review page: selection, commands, and synchronisation with the session log.

import { chooseOption } from "review/choice_dialog.js";
import { Player } from "review/player.js";
import {
  SessionModel,
  getWordCount,
  hasLowConfidence,
  isHighArousal,
  isLaugh,
} from "review/session_model.js";
import { renderSpeakers } from "review/speaker_panel.js";
import { diffWords, openTextEditor } from "review/text_editor.js";
import { TranscriptView } from "review/transcript_view.js";
import { DaemonConnection } from "shared/connection.js";
import { getElement, setText } from "shared/dom.js";
import { formatDateTime, formatDuration } from "shared/format.js";

const POLL_INTERVAL_MS = 3000;
const LOAD_ERROR_PREFIX = "Cannot load the session";
const HTTP_CONFLICT = 409;
const ACTION_NAMES = {
  text: "words",
  move: "speaker",
  split: "split",
  join: "join",
  emotion: "emotion",
  burst: "kind of burst",
  remove: "removal",
  name: "name",
  merge: "merge",
};
const STEP_TARGETS = {
  nextLowConfidence: { predicate: hasLowConfidence, noun: "doubtful words" },
  nextLaugh: { predicate: isLaugh, noun: "laughs" },
  nextHighArousal: { predicate: isHighArousal, noun: "heated moments" },
};
const COMMANDS_BY_KEY = {
  arrowleft: "previousWord",
  arrowright: "nextWord",
  arrowup: "previousEntry",
  arrowdown: "nextEntry",
  " ": "togglePlayback",
  enter: "editText",
  delete: "removeEntry",
  "/": "focusSearch",
  "?": "showHelp",
  c: "confirmWord",
  d: "nextLowConfidence",
  e: "setEmotion",
  h: "nextHighArousal",
  j: "joinTurns",
  k: "setBurstKind",
  l: "nextLaugh",
  m: "moveEntry",
  s: "splitTurn",
};

const connection = new DaemonConnection(location.href);
const sessionPath = location.pathname.replace(/\/review$/, "");
const model = new SessionModel();
const view = new TranscriptView(getElement("transcript"), model, (position) => {
  selectWord(position);
  player.playFrom(position);
});
const player = new Player(model, view, (message) => showStatus(message, true));
let selection = null; // a position; null only if the session has no entries
let selectedElement = null;
let hasNavigated = false; // until then, a step may stop at the first word, which is selected on load
let requestQueue = Promise.resolve();

const getSelectedEntry = () => selection && model.getEntry(selection.seq);
const isEditingText = () => Boolean(document.querySelector(".text-editor"));

function showStatus(message, isError = false) {
  setText(getElement("status"), message);
  getElement("status").classList.toggle("error", isError);
}

function selectWord(position, shouldFocus = true) {
  selectedElement?.removeAttribute("tabindex");
  selectedElement?.closest(".entry").classList.remove("selected");
  hasNavigated ||= shouldFocus;
  selection = position;
  selectedElement = position && view.getWordElement(position);
  selectedElement?.setAttribute("tabindex", "0");
  selectedElement?.closest(".entry").classList.add("selected");
  if (shouldFocus) {
    selectedElement?.focus({ preventScroll: true });
    selectedElement?.scrollIntoView({ block: "nearest" });
  }
  updateToolbar();
}

/** Returns whether each correcting command applies to the selection. */
function getAvailability() {
  const entry = !model.isRunning && !isEditingText() && getSelectedEntry();
  const isTurn = entry?.type === "turn";
  return {
    editText: isTurn,
    confirmWord: isTurn && hasLowConfidence(entry, selection.wordIndex),
    splitTurn: isTurn && selection.wordIndex > 0,
    joinTurns: isTurn,
    setBurstKind: entry?.type === "burst",
    moveEntry: Boolean(entry),
    setEmotion: Boolean(entry),
    removeEntry: Boolean(entry),
    undo: Boolean(model.undoAction) && !isEditingText(),
  };
}

function updateToolbar() {
  const availability = getAvailability();
  getElement("speaker-panel").inert = isEditingText(); // a new name would render the transcript again
  for (const button of getElement("toolbar").children)
    button.disabled = !availability[button.dataset.command];
}

/** Updates the page after a change of `model`. The selection moves to `fallbackSeconds` if its entry is gone. */
function renderModel(fallbackSeconds = 0) {
  const hadFocus = document.activeElement === selectedElement;
  view.updateChunks();
  renderSpeakers(model, submitCorrection);
  for (const [command, { predicate }] of Object.entries(STEP_TARGETS)) {
    setText(
      document.querySelector(`[data-command="${command}"] .count`),
      String(model.countMatches(predicate)),
    );
  }
  const entry =
    getSelectedEntry() ?? model.entries.findLast(({ start }) => start <= fallbackSeconds) ?? model.entries[0];
  const wordIndex =
    entry && entry.seq === selection?.seq ? Math.min(selection.wordIndex, getWordCount(entry) - 1) : 0;
  selectWord(entry ? { seq: entry.seq, wordIndex } : null, hadFocus);
}

/** Runs `task` after all earlier ones, so that each sees the version and selection that they produced. */
function enqueueTask(task, errorPrefix) {
  return (requestQueue = requestQueue.then(task).catch((error) => {
    const message = error instanceof TypeError ? "the server does not answer" : error.message;
    showStatus(`${errorPrefix}: ${message}.`, true);
    return false;
  }));
}

async function reloadState() {
  const state = await connection.requestJson(`${sessionPath}/state`, {
    query: { version: model.version ?? "" },
  });
  if (getElement("status").textContent.startsWith(LOAD_ERROR_PREFIX)) showStatus("");
  if (!state || isEditingText()) return;
  const isFirstLoad = !model.version;
  const selectedStart = getSelectedEntry()?.start;
  model.loadState(state);
  document.title = `${state.title} · moodprint`;
  setText(getElement("title"), state.title);
  setText(getElement("metadata"), `${formatDateTime(state.time)} · ${formatDuration(state.duration)}`);
  if (isFirstLoad) player.setSource(state.hasRecording ? connection.buildUrl(`${sessionPath}/audio`) : null);
  renderModel(selectedStart);
  if (state.isRunning) showStatus("This session is still running. It can be corrected when it has ended.");
  else if (!state.entries.length) showStatus("No speech was heard in this session.");
  else if (isFirstLoad) showStatus("Click a word to hear it.");
}

/** If the log has changed elsewhere, the correction is sent again, provided that its entry has not. */
async function postCorrection(body) {
  const sendRequest = (version) =>
    connection.requestJson(`${sessionPath}/corrections`, { query: { version }, body });
  try {
    return await sendRequest(model.version);
  } catch (error) {
    if (error.status !== HTTP_CONFLICT) throw error;
    const state = await connection.requestJson(`${sessionPath}/state`);
    const currentEntry = state.entries.find(({ seq }) => seq === body.target);
    if (!currentEntry || JSON.stringify(currentEntry) !== JSON.stringify(model.getEntry(body.target)))
      throw error;
    const changes = await sendRequest(state.version);
    model.loadState(state);
    return changes;
  }
}

/** Sends the correction that `buildCorrection()` returns, if any. Resolves to whether it was saved. */
function submitCorrection(buildCorrection) {
  return enqueueTask(async () => {
    const correction = buildCorrection();
    if (!correction) return true;
    const [selectedStart, undoneAction] = [getSelectedEntry()?.start, model.undoAction];
    document.body.ariaBusy = "true";
    const changes = await postCorrection(correction).finally(() => (document.body.ariaBusy = null));
    const newEntry = changes.entries.find(({ seq }) => !model.getEntry(seq));
    model.applyChanges(changes);
    if (newEntry) selection = { seq: newEntry.seq, wordIndex: 0 };
    renderModel(selectedStart);
    showStatus(
      correction.action === "undo"
        ? `Undid the ${ACTION_NAMES[undoneAction]}.`
        : `Saved the ${ACTION_NAMES[correction.action]}.`,
    );
    return true;
  }, "Not saved");
}

/** Submits `fields` for the entry that is selected now, and returns the focus to the transcript. */
function correctSelection(action, fields = {}) {
  const target = selection.seq;
  selectWord(selection);
  return submitCorrection(() => ({ action, target, ...fields }));
}

function stepToMatch({ predicate, noun }, direction) {
  const origin = hasNavigated ? selection : selection && { ...selection, wordIndex: -1 };
  const position = origin && model.findPosition(origin, direction, predicate);
  if (!position) return showStatus(`There are no ${noun}.`);
  selectWord(position);
  if (player.isPlaying) player.playFrom(position);
  showStatus("");
}

function moveSelection(entryOffset, wordOffset) {
  if (!selection) return;
  const wordIndex = entryOffset ? -1 : selection.wordIndex + wordOffset;
  if (wordIndex >= 0 && wordIndex < getWordCount(getSelectedEntry()))
    return selectWord({ ...selection, wordIndex });
  const entry = model.getEntry(selection.seq, entryOffset || wordOffset);
  selectWord(entry ? { seq: entry.seq, wordIndex: wordOffset < 0 ? getWordCount(entry) - 1 : 0 } : selection);
}

const listOptions = (values, currentValue) =>
  values.map((value) => ({ value, label: value, isCurrent: value === currentValue }));

const commands = {
  previousWord: () => moveSelection(0, -1),
  nextWord: () => moveSelection(0, 1),
  previousEntry: () => moveSelection(-1, 0),
  nextEntry: () => moveSelection(1, 0),
  focusSearch: () => getElement("search").select(),
  showHelp: () => getElement("help").showModal(),
  togglePlayback() {
    if (!player.isPlaying) return selection && player.playFrom(selection);
    player.pausePlayback();
    selectWord(player.getCurrentPosition() ?? selection);
  },
  editText() {
    const { seq, words } = getSelectedEntry();
    const saveText = (text) =>
      submitCorrection(() => {
        const replacement = diffWords(words, text);
        return replacement && { action: "text", target: seq, ...replacement };
      });
    player.pausePlayback();
    openTextEditor(selectedElement.parentNode, words, selection.wordIndex, saveText, () =>
      selectWord(selection),
    );
    updateToolbar();
  },
  confirmWord() {
    const { wordIndex } = selection;
    return correctSelection("text", {
      text: getSelectedEntry().words[wordIndex],
      start_index: wordIndex,
      end_index: wordIndex + 1,
    });
  },
  splitTurn: () => correctSelection("split", { word_index: selection.wordIndex }),
  joinTurns: () => correctSelection("join"),
  removeEntry: () => correctSelection("remove"),
  undo: () => submitCorrection(() => ({ action: "undo" })),
  async moveEntry() {
    const { speaker } = getSelectedEntry();
    const options = model.speakers.map(({ id, name }) => ({
      value: id,
      label: name,
      isCurrent: id === speaker,
    }));
    const choice = await chooseOption("Speaker", options, "New speaker");
    if (choice)
      await correctSelection("move", { speaker: choice.value ?? choice.text, create: !choice.value });
  },
  async setEmotion() {
    const { type, label } = getSelectedEntry();
    const choice = await chooseOption("Emotion", listOptions(model.labels[type], label));
    if (choice) await correctSelection("emotion", { label: choice.value });
  },
  async setBurstKind() {
    const choice = await chooseOption(
      "Kind of burst",
      listOptions(model.burstKinds, getSelectedEntry().kind),
    );
    if (choice) await correctSelection("burst", { kind: choice.value });
  },
};

function runCommand(name, isReversed) {
  if (name in STEP_TARGETS) stepToMatch(STEP_TARGETS[name], isReversed ? -1 : 1);
  else if (getAvailability()[name] !== false) commands[name]();
}

function handleKey(event) {
  if (event.target.closest("input, textarea, audio, dialog") || event.altKey || isEditingText()) return;
  const key = event.key.toLowerCase();
  const hasModifier = event.ctrlKey || event.metaKey;
  if (event.target.closest("button, a") && [" ", "enter"].includes(key)) return;
  const name = hasModifier ? key === "z" && !event.shiftKey && "undo" : COMMANDS_BY_KEY[key];
  const speaker = !hasModifier && /^[1-9]$/.test(key) && model.speakers[key - 1];
  if (name) runCommand(name, event.shiftKey);
  else if (speaker && getAvailability().moveEntry) correctSelection("move", { speaker: speaker.id });
  else return;
  event.preventDefault();
}

function findText(event) {
  if (event.key === "Escape") return selectWord(selection);
  const foldText = (text) =>
    text
      .normalize("NFD")
      .replace(/[\p{M}\p{P}]/gu, "")
      .toLowerCase();
  const terms = foldText(event.target.value).split(/\s+/).filter(Boolean);
  if (event.key !== "Enter" || !terms.length) return;
  const predicate = (entry, wordIndex) =>
    terms.every((term, offset) => foldText(entry.words?.[wordIndex + offset] ?? "").includes(term));
  stepToMatch({ predicate, noun: "matches" }, event.shiftKey ? -1 : 1);
  event.target.focus();
}

document.addEventListener("keydown", handleKey);
getElement("search").addEventListener("keydown", findText);
for (const button of document.querySelectorAll("[data-command]")) {
  button.addEventListener("click", (event) => runCommand(button.dataset.command, event.shiftKey));
}
getElement("report").href = connection.buildUrl(`${sessionPath}/report`);
getElement("export").addEventListener("click", async () => {
  const choice = await chooseOption("Export as", listOptions(model.exportFormats));
  if (choice) location.assign(connection.buildUrl(`${sessionPath}/export`, { format: choice.value }));
});
getElement("show-speakers").addEventListener("click", ({ target }) => {
  target.ariaExpanded = String(document.body.classList.toggle("speakers-shown"));
});

async function pollState() {
  if (!model.version || !document.hidden) await enqueueTask(reloadState, LOAD_ERROR_PREFIX);
  setTimeout(pollState, POLL_INTERVAL_MS);
}
pollState();
