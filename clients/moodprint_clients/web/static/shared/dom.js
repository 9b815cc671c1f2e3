// DOM construction. Strings always become text nodes, so a caption or a name is never parsed as markup.

function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.filter((child) => child != null && child !== false));
  return element;
}

/** A function in `attributes` is added as a listener for that event. Null and false values are skipped. */
export function createElement(tag, attributes = {}, ...children) {
  return populateElement(document.createElement(tag), attributes, children);
}

export function createSvgElement(tag, attributes = {}, ...children) {
  return populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export const getElement = (id) => document.getElementById(id);

/** Writes only if `text` differs: a screen reader announces every write to a live region. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
