import { SpeakerCards } from "dashboard/cards.js";
import { Conversation } from "dashboard/conversation.js";
import { Designer } from "dashboard/designer.js";
import { Header } from "dashboard/header.js";
import { Popout } from "dashboard/popout.js";
import { Preferences } from "dashboard/preferences.js";
import { listSessions } from "dashboard/sessions.js";
import { SpeakerEditor } from "dashboard/speaker_editor.js";
import { renderTimeline } from "dashboard/timeline.js";
import { Transcript } from "dashboard/transcript.js";
import { ConditionMonitor } from "shared/condition.js";
import { DaemonConnection } from "shared/connection.js";
import { getElement, setText } from "shared/dom.js";

const connection = new DaemonConnection(location.href);
const monitor = new ConditionMonitor();
const preferences = new Preferences(getElement("preferences"), () => {
  for (const { registry } of conversation.entries) registry?.invalidateNames();
  renderViews();
});
const conversation = new Conversation(preferences.options);
const transcript = new Transcript(conversation, preferences);
const popout = new Popout(new Transcript(conversation, preferences));
const header = new Header(sendCommand);
const editor = new SpeakerEditor(conversation, sendCommand);
const cards = new SpeakerCards(getElement("cards"), conversation, editor);
const designer = new Designer(document.querySelector(".designer"));

const VIEW_LOADERS = {
  live: () => {},
  sessions: () => listSessions(getElement("sessions"), connection),
  overlay: async () => designer.setBaseUrl((await connection.requestJson("/dashboard/overlay")).address),
};

let lastSeq = 0;
let isReplayComplete = false; // the history is rendered once, at the heartbeat that ends it
let isFrameRequested = false;

/** Runs `action`, shows the error if it throws, and returns whether it succeeded. */
async function runAction(action) {
  try {
    await action();
    setText(getElement("error-banner"), "");
    return true;
  } catch (error) {
    const cause = error instanceof TypeError ? "moodprint does not answer" : error.message; // from fetch
    setText(getElement("error-banner"), `That did not work: ${cause}.`);
    return false;
  }
}

function sendCommand(verb, body = {}) {
  return runAction(() => connection.requestJson(`/api/${verb}`, { body }));
}

function getViewName() {
  return Object.keys(VIEW_LOADERS).find((name) => location.hash === `#${name}`) ?? "live";
}

function showView() {
  const viewName = getViewName();
  for (const view of document.querySelectorAll("[data-view]")) view.hidden = view.dataset.view !== viewName;
  for (const link of document.querySelectorAll("nav a"))
    link.ariaCurrent = link.hash === `#${viewName}` ? "page" : null;
  // Reloading a view replaces its elements, which would discard the focus.
  const hasFocus = document.querySelector(`[data-view=${viewName}]`).contains(document.activeElement);
  runAction(hasFocus ? () => {} : VIEW_LOADERS[viewName]);
}

function listOpenTranscripts() {
  return popout.isOpen ? [transcript, popout.transcript] : [transcript];
}

/** Transcripts render at once: the pop-out is visible while this tab is hidden and gets no frames. */
function renderViews() {
  for (const view of listOpenTranscripts()) view.render();
  if (isFrameRequested) return;
  isFrameRequested = true;
  requestAnimationFrame(() => {
    isFrameRequested = false;
    cards.render();
    editor.render();
    renderTimeline(getElement("timeline"), conversation);
  });
}

function showCondition(condition, status) {
  header.showCondition(condition, status);
  popout.showCondition(condition);
}

function handleEvent(event) {
  conversation.applyEvent(event);
  lastSeq = event.seq;
  if (!isReplayComplete && !event.heartbeat) return;
  if (event.type === "partial" || event.type === "turn") {
    for (const view of listOpenTranscripts()) view.updatePartial(event);
  }
  if (event.type === "partial") for (const view of listOpenTranscripts()) view.updateScroll();
  else if (!isReplayComplete || !event.heartbeat) renderViews();
  if (!isReplayComplete || event.type === "session.start") showView();
  isReplayComplete = true;
  if (event.type === "status") showCondition(monitor.handleStatus(event), event);
}

function handleDisconnect(isUnauthorized) {
  isReplayComplete = false;
  for (const view of listOpenTranscripts()) view.discardPartials();
  showCondition(monitor.handleDisconnect(isUnauthorized));
}

/** The second click of a double click would repeat a command, or hit whatever replaced the first target. */
function suppressRepeatedClick(event) {
  if (event.detail < 2 || !event.target.closest("button:not(.earlier)")) return;
  event.preventDefault();
  event.stopPropagation();
}

getElement("transcript").append(transcript.element);
getElement("popout").addEventListener("click", () => runAction(() => popout.open()));
addEventListener("click", suppressRepeatedClick, { capture: true });
addEventListener("hashchange", showView);
showView();
connection.followEvents({
  async prepareQuery() {
    await connection.requestJson("/api/status"); // unlike a WebSocket, it reports a rejected token
    preferences.setDaemonHighlights(await connection.readMessage("/overlay/highlight"));
    return conversation.session ? { session: conversation.session, after: lastSeq } : { history: 1 };
  },
  onEvent: handleEvent,
  onDisconnect: handleDisconnect,
});
