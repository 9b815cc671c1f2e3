// The Sessions view: lists and searches the stored sessions, with links to review, export and delete each.

import { createElement, setText } from "shared/dom.js";
import { formatCount, formatDateTime, formatDuration } from "shared/format.js";

const PAGE_SIZE = 50;
const POLL_INTERVAL_MS = 2000;
const SEARCH_DELAY_MS = 250;

class SessionList {
  #runningId = null;
  #container;
  #connection;
  #exportFormats = null;
  #limit = PAGE_SIZE;
  #listVersion = null;
  #requestCount = 0;
  #searchTimer = 0;
  #itemsById = new Map(); // {element, updateSummary}, kept so that a refresh does not close an open menu
  #list = createElement("ul");
  #status = createElement("p", { role: "status", class: "session-status" });
  #searchField = createElement("input", {
    type: "search",
    "aria-label": "Search sessions",
    placeholder: 'Search words, a "phrase", names, files or dates',
    input: () => {
      clearTimeout(this.#searchTimer);
      this.#limit = PAGE_SIZE;
      this.#searchTimer = setTimeout(() => this.#reportErrors(this.refreshList()), SEARCH_DELAY_MS);
    },
  });
  #olderButton = createElement(
    "button",
    { hidden: true, click: () => this.#reportErrors(this.#showOlder()) },
    "Show older",
  );

  constructor(container, connection) {
    this.#container = container;
    this.#connection = connection;
    container.replaceChildren(this.#searchField, this.#status, this.#list, this.#olderButton);
    this.#pollVersion();
  }

  async refreshList() {
    const requestNumber = ++this.#requestCount;
    const query = this.#searchField.value.trim();
    this.#exportFormats ??= await this.#connection.requestJson("/sessions/formats");
    this.#runningId = (await this.#connection.requestJson("/api/status")).session;
    const summaries = await this.#connection.requestJson("/sessions", {
      query: { limit: this.#limit, query },
    });
    if (requestNumber !== this.#requestCount) return;
    const oldItems = this.#itemsById;
    this.#itemsById = new Map(summaries.map(({ id }) => [id, oldItems.get(id) ?? this.#createItem(id)]));
    for (const [id, { element }] of oldItems) if (!this.#itemsById.has(id)) element.remove();
    summaries.forEach((summary, index) => {
      const { element, updateSummary } = this.#itemsById.get(summary.id);
      updateSummary(summary);
      if (this.#list.children[index] !== element)
        this.#list.insertBefore(element, this.#list.children[index] ?? null);
    });
    this.#olderButton.hidden = summaries.length < this.#limit;
    setText(
      this.#status,
      summaries.length ? "" : query ? "No session matches." : "No session has been kept yet.",
    );
  }

  async #pollVersion() {
    try {
      if (!document.hidden && this.#container.checkVisibility()) {
        const version = await this.#connection.requestJson("/sessions/version", {
          query: { running: this.#runningId ?? "" },
        });
        if (version !== this.#listVersion) await this.refreshList();
        this.#listVersion = version;
      }
    } catch {
      // The dashboard's header reports a lost connection, and the next poll retries.
    }
    setTimeout(() => this.#pollVersion(), POLL_INTERVAL_MS);
  }

  #reportErrors(promise) {
    promise.catch((error) => setText(this.#status, error.message));
  }

  async #showOlder() {
    const firstNewIndex = this.#limit;
    this.#limit += PAGE_SIZE;
    await this.refreshList();
    this.#list.children[firstNewIndex]?.querySelector("a").focus();
  }

  async #deleteSession(path, description) {
    if (!confirm(`Delete the session of ${description} permanently?`)) return;
    await this.#connection.requestJson(`${path}/delete`, { body: {} });
    await this.refreshList();
    this.#searchField.focus();
  }

  #createItem(id) {
    const path = `/sessions/${encodeURIComponent(id)}`;
    const createLink = (page, text) =>
      createElement(
        "a",
        { href: this.#connection.buildUrl(`${path}/${page}`), target: "_blank", rel: "noreferrer" },
        text,
      );
    const createExportLink = (format) =>
      createElement(
        "a",
        { href: this.#connection.buildUrl(`${path}/export`, { format }), download: true },
        format,
      );
    const date = createElement("b");
    const names = createElement("span", { class: "session-speakers" });
    const details = createElement("span", { class: "session-details" });
    const deleteButton = createElement(
      "button",
      { click: () => this.#reportErrors(this.#deleteSession(path, date.textContent)) },
      "Delete",
    );
    const exportMenu = createElement(
      "details",
      {},
      createElement("summary", {}, "Export"),
      createElement("div", {}, ...this.#exportFormats.map(createExportLink)),
    );
    const actions = createElement(
      "div",
      { class: "session-actions" },
      createLink("review", "Review"),
      createLink("report", "Report"),
      exportMenu,
      deleteButton,
    );
    const updateSummary = ({ time, duration, source, turns, speakers }) => {
      const isRunning = id === this.#runningId;
      setText(date, formatDateTime(time));
      names.replaceChildren(
        ...speakers.flatMap((name, index) => [index ? ", " : "", createElement("bdi", {}, name)]),
      );
      details.replaceChildren(
        createElement("bdi", {}, source.split("/").at(-1)),
        ` · ${isRunning ? "now running" : formatDuration(duration)} · ${formatCount(turns, "turn")}`,
      );
      deleteButton.disabled = isRunning;
    };
    return { element: createElement("li", {}, date, names, details, actions), updateSummary };
  }
}

let sessionList = null;

/** Shows the view in `container`. It refreshes itself while it is visible. */
export function listSessions(container, connection) {
  sessionList ??= new SessionList(container, connection);
  return sessionList.refreshList();
}
