// Fits the rows to the canvas without truncating a name or splitting a word.

const MIN_TEXT_COLUMN_EM = 22; // if a column of names would leave less, each name goes above its text
const MAX_NAME_COLUMN_EM = 12;
const NAME_PADDING_EM = 0.8;
const NAME_FONT_SCALE = 0.75;
const MIN_TEXT_SCALE = 0.3;

const canvasContext = document.createElement("canvas").getContext("2d");

/** Selects the layout of `panel` for `names` and the names in its rows, within `availableWidth` pixels. */
export function selectLayout(panel, names, availableWidth) {
  const { fontFamily, fontSize } = getComputedStyle(panel);
  const em = parseFloat(fontSize);
  canvasContext.font = `700 ${NAME_FONT_SCALE * em}px ${fontFamily}`;
  const shownNames = [...panel.querySelectorAll(".name")].map((label) => label.textContent);
  const widths = [...names, ...shownNames].map((name) => canvasContext.measureText(name).width / em);
  const columnEm = widths.length ? Math.ceil(2 * (Math.max(...widths) + NAME_PADDING_EM)) / 2 : 0;
  const isStacked = columnEm > MAX_NAME_COLUMN_EM || columnEm + MIN_TEXT_COLUMN_EM > availableWidth / em;
  panel.dataset.layout = isStacked ? "stacked" : "columns";
  panel.style.setProperty("--name-column-width", `${isStacked ? 0 : columnEm}em`);
  panel.style.setProperty("--name-font-size", `${NAME_FONT_SCALE}em`);
}

/** Scales the text of `content` down if one of its words is wider than a line. */
export function fitText(content) {
  content.style.removeProperty("font-size");
  content.style.removeProperty("overflow-wrap");
  const scale = content.clientWidth / content.scrollWidth;
  if (!(scale < 1)) return;
  content.style.fontSize = `${Math.max(0.97 * scale, MIN_TEXT_SCALE)}em`;
  content.style.overflowWrap = "anywhere"; // only for a word that still does not fit
}
