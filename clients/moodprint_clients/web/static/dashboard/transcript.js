// The scrolling transcript, in the dashboard and in its pop-out window.

import { renderRow } from "dashboard/transcript_row.js";
import { Caption } from "shared/caption.js";
import { createElement } from "shared/dom.js";

const PAGE_ROW_COUNT = 100; // rendered while following the newest entry, and added by "Show earlier"
const MAX_ROW_COUNT = 1000; // rendered while the reader has scrolled away, unless they asked for more
const BOTTOM_TOLERANCE_PIXELS = 8;

export class Transcript {
  #rowStates = new WeakMap(); // row -> { entry, version, label }
  #partialRows = new Map(); // channel -> row
  #endIndex = 0; // one past the index of the last rendered entry
  #isFollowing = true;
  #rowLimit = MAX_ROW_COUNT;
  #lastScroll = { top: 0, viewport: "" }; // as of the last programmatic scroll

  constructor(conversation, preferences) {
    this.conversation = conversation;
    this.preferences = preferences;
    const createButton = (className, label, click) =>
      createElement("button", { class: className, hidden: true, click }, label);
    this.earlierButton = createButton("earlier", "Show earlier", () => this.#showEarlier());
    this.latestButton = createButton("latest", "↓ Latest", () => this.#showLatest());
    this.log = createElement("div", { class: "log", role: "log", "aria-label": "Transcript" });
    this.partials = createElement("div", { "aria-hidden": "true" }); // a screen reader would repeat each one
    const attributes = {
      class: "scroller",
      tabindex: 0,
      role: "group",
      "aria-label": "Scroll the transcript",
    };
    this.scroller = createElement(
      "div",
      { ...attributes, scroll: () => this.#handleScroll() },
      this.earlierButton,
      this.log,
      this.partials,
    );
    this.element = createElement("div", { class: "transcript" }, this.scroller, this.latestButton);
    new ResizeObserver(() => this.updateScroll()).observe(this.scroller);
  }

  /** Appends the conversation's new entries, and updates the rows whose entry, name or options changed. */
  render() {
    const { endIndex } = this.conversation;
    const startIndex = Math.max(this.#endIndex, endIndex - this.#getRowLimit());
    if (startIndex > this.#endIndex) this.log.replaceChildren();
    for (const row of this.log.children) this.#updateRow(row);
    this.log.append(...this.#createRows(startIndex, endIndex));
    this.#endIndex = endIndex;
    this.updateScroll();
  }

  /** Shows a `partial` event, or removes the partial that a `turn` event replaces. */
  updatePartial(event) {
    this.#partialRows.get(event.channel)?.remove();
    if (event.type !== "partial" || !event.text) return;
    const row = this.partials.appendChild(createElement("div"));
    renderRow(row, new Caption(event, this.conversation.registry), this.preferences);
    this.#partialRows.set(event.channel, row);
  }

  /** Discards the partials and the scroll position, and renders the latest entries. */
  reset() {
    this.#isFollowing = true;
    this.discardPartials();
    this.render();
  }

  discardPartials() {
    this.partials.replaceChildren();
  }

  /** Removes surplus rows, and scrolls to the end if following. Call it after a change of size too. */
  updateScroll() {
    while (this.log.childElementCount > this.#getRowLimit()) this.log.firstChild.remove();
    this.earlierButton.hidden = !(this.#getStartIndex() > this.conversation.entries[0]?.index);
    this.latestButton.hidden = this.#isFollowing;
    if (this.#isFollowing) this.scroller.scrollTop = this.scroller.scrollHeight;
    this.#lastScroll = { top: this.scroller.scrollTop, viewport: this.#getViewportKey() };
  }

  #getRowLimit() {
    return this.#isFollowing ? PAGE_ROW_COUNT : this.#rowLimit;
  }

  #getStartIndex() {
    return this.#endIndex - this.log.childElementCount;
  }

  #getViewportKey() {
    return `${this.scroller.clientWidth}x${this.scroller.clientHeight}`;
  }

  #createRows(startIndex, endIndex) {
    return this.conversation.getEntries(startIndex, endIndex).map((entry) => {
      const row = createElement("div");
      this.#rowStates.set(row, { entry });
      this.#updateRow(row);
      return row;
    });
  }

  #updateRow(row) {
    const { entry, version, label } = this.#rowStates.get(row);
    const currentVersion = entry.version + this.preferences.version; // both only increase
    if (version === currentVersion) return entry.registry?.updateLabel(label, entry.speaker);
    renderRow(row, entry, this.preferences);
    this.#rowStates.set(row, { entry, version: currentVersion, label: row.querySelector(".name") });
  }

  /** Only an upward scroll by the reader stops following. New rows and reflows fire this event too. */
  #handleScroll() {
    if (this.#getViewportKey() !== this.#lastScroll.viewport) return this.updateScroll();
    const { scrollTop, scrollHeight, clientHeight } = this.scroller;
    const isAtBottom = scrollHeight - scrollTop - clientHeight < BOTTOM_TOLERANCE_PIXELS;
    this.#isFollowing = isAtBottom || (this.#isFollowing && scrollTop >= this.#lastScroll.top);
    this.latestButton.hidden = this.#isFollowing;
  }

  #showLatest() {
    this.#isFollowing = true;
    this.#rowLimit = MAX_ROW_COUNT;
    this.updateScroll();
    this.scroller.focus();
  }

  #showEarlier() {
    const anchorRow = this.log.querySelector(":scope > :not([hidden])");
    const anchorOffset = anchorRow.offsetTop - this.scroller.scrollTop;
    const startIndex = this.#getStartIndex();
    this.#isFollowing = false;
    this.log.prepend(...this.#createRows(startIndex - PAGE_ROW_COUNT, startIndex));
    this.#rowLimit = Math.max(MAX_ROW_COUNT, this.log.childElementCount + PAGE_ROW_COUNT);
    this.scroller.focus(); // the button may be hidden next
    this.updateScroll();
    this.scroller.scrollTop = anchorRow.offsetTop - anchorOffset;
  }
}
