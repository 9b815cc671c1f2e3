// Plots a speaker's latest footprints with valence on the x axis and arousal on the y axis.

import { createSvgElement } from "shared/dom.js";

const AXIS_SCALE = 46; // view box units for a value of 1
const MAX_LABEL_COUNT = 4;

/** Formats the labels of `footprints` without consecutive repeats, as "neutral → sad → happy". */
export function formatLabelSequence(footprints) {
  const labels = footprints.map(({ label }) => label).filter((label, index, all) => label !== all[index - 1]);
  return labels.slice(-MAX_LABEL_COUNT).join(" → ");
}

export function createFootprintPlot(footprints) {
  const points = footprints.map(({ valence, arousal }) => [valence * AXIS_SCALE, -arousal * AXIS_SCALE]);
  const circles = points.map(([cx, cy], index) => {
    const r = index === points.length - 1 ? 5.5 : 2.5;
    const opacity = 0.3 + (0.7 * (index + 1)) / points.length;
    return createSvgElement("circle", { cx, cy, r, opacity, "data-emotion": footprints[index].label });
  });
  const description = `Path: ${formatLabelSequence(footprints) || "none yet"}`;
  return createSvgElement(
    "svg",
    { class: "footprint-plot", viewBox: "-60 -60 120 120", role: "img", "aria-label": description },
    createSvgElement("path", { class: "axes", d: "M-48 0H48M0 -46V46" }),
    createSvgElement("text", { y: -50 }, "lively"),
    createSvgElement("text", { y: 56 }, "calm"),
    createSvgElement("text", { transform: "rotate(-90)", y: -51 }, "negative"),
    createSvgElement("text", { transform: "rotate(90)", y: -51 }, "positive"),
    createSvgElement("polyline", { points: points.join(" ") }),
    ...circles,
  );
}
