// Roll-up captions: a window of a few lines that advances over the rows at reading speed, then fades.

import { fitText, selectLayout } from "overlay/row_layout.js";

const READING_CHARACTERS_PER_SECOND = 30; // faster than any speech, so that the window always catches up
const MAX_QUEUED_LINE_COUNT = 10; // beyond this, the oldest lines are skipped
const FADE_DURATION_MS = 400;
const ROLL_TIMING = {
  duration: matchMedia("(prefers-reduced-motion)").matches ? 0 : 140,
  easing: "ease-out",
};

export class RollupWindow {
  names = []; // of the session's speakers: the name column fits them all, so that it rarely changes width
  isFadeSuspended = false;
  #skippedLineCounts = new WeakMap(); // row -> its lines that have rolled out of the window
  #reservedLineCounts = new WeakMap(); // row -> its most lines so far: a shorter partial must not move the rest
  #displayTimes = []; // when each visible line appeared
  #lastReadTime = 0; // when a reader finished the last line that rolled out
  #lastChange = { text: "", time: 0 };
  #timer;

  constructor(element, { lines, hold, charactersPerSecond = READING_CHARACTERS_PER_SECOND }) {
    this.element = element;
    this.maxLineCount = lines;
    this.holdMs = hold * 1000;
    this.charactersPerSecond = charactersPerSecond;
    const handleReflow = () => {
      this.#reservedLineCounts = new WeakMap();
      this.update();
    };
    addEventListener("resize", handleReflow);
    new MutationObserver(handleReflow).observe(document.head, { childList: true }); // OBS adds custom CSS
  }

  /** The most lines that fit on the canvas. */
  get lineCapacity() {
    const { height, lineHeight } = this.#measureWindow();
    return Math.max(1, Math.floor(height / lineHeight));
  }

  /** Lets `row` shrink to the lines that its text needs. */
  releaseLines(row) {
    this.#reservedLineCounts.delete(row);
  }

  /** Lays out the rows and schedules the next roll or the fade. Call it after every change to the rows. */
  update() {
    clearTimeout(this.#timer);
    if (!this.element.childElementCount) return this.clear();
    const now = performance.now();
    const text = [...this.element.querySelectorAll(".text")].map((span) => span.textContent).join("\n");
    if (text !== this.#lastChange.text) this.#lastChange = { text, time: now };
    const metrics = this.#measureWindow();
    selectLayout(this.element, this.names, metrics.width);
    const lines = [...this.element.children].flatMap((row) => this.#measureLines(row, metrics.lineHeight));

    const initialLineCount = lines.length;
    const getTopReadTime = () =>
      Math.max(this.#displayTimes[0] ?? now, this.#lastReadTime) + lines[0].readingMs;
    let visibleCount = this.#countFittingLines(lines, metrics);
    while (
      lines.length > visibleCount &&
      (getTopReadTime() <= now || lines.length > visibleCount + MAX_QUEUED_LINE_COUNT)
    ) {
      this.#lastReadTime = Math.min(getTopReadTime(), now);
      this.#removeTopLine(lines);
      visibleCount = this.#countFittingLines(lines, metrics);
    }
    this.#displayTimes = Array.from({ length: visibleCount }, (_, index) => this.#displayTimes[index] ?? now);
    this.#clipRows(lines.slice(0, visibleCount));
    if (lines.length < initialLineCount) {
      const keyframes = { transform: [`translateY(${metrics.lineHeight}px)`, "none"] };
      for (const row of this.element.children) row.animate(keyframes, ROLL_TIMING);
    }

    if (lines.length > visibleCount) this.#scheduleUpdate(getTopReadTime() - now);
    else this.#scheduleFade(lines, now);
  }

  clear() {
    clearTimeout(this.#timer);
    this.element.replaceChildren();
    this.element.classList.remove("fading");
    this.#displayTimes = [];
    this.#lastChange = { text: "", time: 0 };
  }

  #measureWindow() {
    const { lineHeight, fontSize } = getComputedStyle(this.element);
    const { width, height } = getComputedStyle(this.element.parentElement); // its content box
    const borderSize = parseFloat(fontSize); // the panel's two opposite borders are at most 1em together
    return {
      lineHeight: parseFloat(lineHeight),
      width: parseFloat(width) - borderSize,
      height: parseFloat(height) - borderSize,
    };
  }

  /** Returns `{ row, readingMs }` for each line of `row` that has not rolled out. */
  #measureLines(row, lineHeight) {
    const content = row.querySelector(".content");
    fitText(content);
    const textLineCount = Math.max(1, Math.round(content.offsetHeight / lineHeight));
    const lineCount = Math.max(textLineCount, this.#reservedLineCounts.get(row) ?? 0);
    if (row.matches(".partial")) this.#reservedLineCounts.set(row, lineCount);
    // The text has become so short that all of it would lie above the window.
    if (this.#skippedLineCounts.get(row) >= textLineCount) this.#skippedLineCounts.delete(row);
    const readingMs =
      (1000 * row.querySelector(".text").textContent.length) / lineCount / this.charactersPerSecond;
    return Array(lineCount - (this.#skippedLineCounts.get(row) ?? 0)).fill({ row, readingMs });
  }

  /** Returns how many of `lines` fit in the window, with the names above them. At least one is shown. */
  #countFittingLines(lines, metrics) {
    const isStacked = this.element.dataset.layout === "stacked";
    let [count, usedHeight, previousName] = [0, 0, null];
    for (const { row } of lines.slice(0, this.maxLineCount)) {
      if (row !== lines[count - 1]?.row) {
        const speaker = row.querySelector(".speaker");
        row.toggleAttribute("data-queued", false);
        speaker.hidden = isStacked && speaker.textContent === previousName;
        previousName = speaker.textContent;
        if (isStacked) usedHeight += speaker.offsetHeight;
      }
      usedHeight += metrics.lineHeight;
      if (count && usedHeight > metrics.height) break;
      count += 1;
    }
    return count;
  }

  #removeTopLine(lines) {
    const { row } = lines.shift();
    this.#displayTimes.shift();
    this.#skippedLineCounts.set(row, (this.#skippedLineCounts.get(row) ?? 0) + 1);
    if (lines[0].row !== row) row.remove();
  }

  #clipRows(visibleLines) {
    for (const row of this.element.children) {
      const visibleCount = visibleLines.filter((line) => line.row === row).length;
      row.toggleAttribute("data-queued", !visibleCount);
      row.style.setProperty("--visible-lines", visibleCount);
      row.style.setProperty("--skipped-lines", this.#skippedLineCounts.get(row) ?? 0);
    }
  }

  #scheduleUpdate(delayMs) {
    this.element.classList.remove("fading");
    this.#timer = setTimeout(() => this.update(), Math.ceil(delayMs));
  }

  /** An update that changes no text, such as a revised speaker, does not postpone the fade. */
  #scheduleFade(lines, now) {
    const readTime = lines.reduce(
      (time, { readingMs }, index) => Math.max(time, this.#displayTimes[index]) + readingMs,
      this.#lastReadTime,
    );
    const delayMs = Math.max(readTime, this.#lastChange.time) + this.holdMs - now;
    this.element.classList.toggle("fading", delayMs <= 0 && !this.isFadeSuspended);
    if (this.isFadeSuspended) return;
    if (delayMs > 0) this.#scheduleUpdate(delayMs);
    else this.#timer = setTimeout(() => this.clear(), Math.max(delayMs + FADE_DURATION_MS, 0));
  }
}
