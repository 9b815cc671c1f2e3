// The last few minutes, with a lane for each speaker: turns as bars and bursts as dots.

import { EMOTION_ICONS } from "shared/constants.js";
import { createElement, createSvgElement } from "shared/dom.js";
import { formatDuration } from "shared/format.js";

const [MIN_SPAN_SECONDS, MAX_SPAN_SECONDS] = [30, 300];
const TICK_INTERVALS_SECONDS = [10, 20, 30, 60];
const MAX_TICK_COUNT = 5;
const MAX_CAPTION_COUNT = 400;
const MIN_ICON_WIDTH_FRACTION = 0.03; // a narrower bar has no icon

const formatOffset = (seconds, range) => `${(100 * (seconds - range.start)) / range.span}%`;

function createShapes({ type, start, end, label, text }, range) {
  const title = createSvgElement(
    "title",
    {},
    [formatDuration(start), label, text].filter(Boolean).join(" · "),
  );
  const center = formatOffset((start + end) / 2, range);
  if (type === "burst")
    return [createSvgElement("circle", { cx: center, cy: "50%", r: 6, "data-emotion": label }, title)];
  const box = {
    x: formatOffset(start, range),
    width: formatOffset(range.start + end - start, range),
    y: "10%",
    height: "80%",
  };
  const hasIcon = label && end - start > MIN_ICON_WIDTH_FRACTION * range.span;
  return [
    createSvgElement("rect", { ...box, rx: 4, "data-emotion": label }, title),
    hasIcon ? createSvgElement("text", { x: center, y: "50%" }, EMOTION_ICONS[label]) : null,
  ];
}

function createLane(nameLabel, captions, range) {
  nameLabel.textContent ||= "Someone";
  const labels = [...new Set(captions.map(({ label }) => label ?? "neutral"))].join(", ");
  const attributes = {
    class: "lane",
    role: "img",
    "aria-label": `${nameLabel.textContent} sounded ${labels}`,
  };
  return [
    nameLabel,
    createSvgElement("svg", attributes, ...captions.flatMap((caption) => createShapes(caption, range))),
  ];
}

function createAxis(range) {
  const interval = TICK_INTERVALS_SECONDS.find((seconds) => range.span / seconds <= MAX_TICK_COUNT);
  const ticks = [];
  for (
    let time = Math.ceil(range.start / interval) * interval;
    time <= range.start + range.span;
    time += interval
  ) {
    ticks.push(createSvgElement("text", { x: formatOffset(time, range), y: 12 }, formatDuration(time)));
  }
  return createSvgElement("svg", { class: "axis", "aria-hidden": "true" }, ...ticks);
}

export function renderTimeline(element, { entries, session, registry }) {
  const captions = entries
    .slice(-MAX_CAPTION_COUNT)
    .filter((entry) => entry.session === session && !entry.isRemoved);
  const end = Math.max(MIN_SPAN_SECONDS, ...captions.map((caption) => caption.end));
  const span = Math.min(end, MAX_SPAN_SECONDS);
  const range = { start: end - span, span };
  const captionsBySpeaker = new Map([...registry.listIds(), null].map((id) => [id, []]));
  for (const caption of captions) {
    if (caption.end > range.start) captionsBySpeaker.get(registry.resolveId(caption.speaker))?.push(caption);
  }
  const lanes = [...captionsBySpeaker]
    .filter(([, laneCaptions]) => laneCaptions.length)
    .flatMap(([id, laneCaptions]) => createLane(registry.createLabel(id), laneCaptions, range));
  element.replaceChildren(...lanes, ...(lanes.length ? [createAxis(range)] : []));
}
