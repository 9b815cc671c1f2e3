// A bar for a value from 0 to 1. The native <meter> cannot be styled consistently across browsers.

import { createElement } from "shared/dom.js";

export function createMeter(label, value = 0) {
  const element = createElement("div", { class: "meter", role: "meter", "aria-label": label });
  setMeterValue(element, value);
  return element;
}

export function setMeterValue(element, value) {
  const percent = Math.round(100 * value);
  element.setAttribute("aria-valuenow", percent);
  element.style.setProperty("--meter-value", `${percent}%`);
}
