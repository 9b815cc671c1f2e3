const form = document.querySelector("#transcript form");
const section = form.parentNode;
const MAX_HIGHLIGHT_COUNT = 500;
let chunks; // built at the first search, so that the page loads quickly

const foldText = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").replace(/[’‘]/g, "'").toLowerCase();

/** Returns the terms of `query`. Each is a word, or a phrase in straight or curly quotes. */
function parseQuery(query) {
  const matches = foldText(query).matchAll(/["“”„]([^"“”„]+)["“”„]?|([^\s"“”„]+)/g);
  return [...matches].map((match) => (match[1] ?? match[2]).trim().replace(/\s+/g, " ")).filter(Boolean);
}

function indexChunks() {
  return [...document.querySelectorAll(".chunk")].map((element) => ({
    element,
    lines: [...element.querySelectorAll("p")].map((row) => {
      const textNode = row.querySelector("span").firstChild;
      return { row, textNode, foldedText: foldText(textNode?.data ?? "") };
    }),
  }));
}

function createRanges({ textNode, foldedText }, terms) {
  if (foldedText.length !== textNode.length) return []; // folding changed the offsets, as it does for Korean
  return terms.map((term) => {
    const startOffset = foldedText.indexOf(term);
    return new StaticRange({
      startContainer: textNode,
      startOffset,
      endContainer: textNode,
      endOffset: startOffset + term.length,
    });
  });
}

function applyFilter() {
  const terms = parseQuery(form.words.value);
  const [speaker, label] = [form.speaker.value, form.label.value];
  const labelClass = label === "burst" ? label : `is-${label}`;
  const isFiltered = Boolean(terms.length || speaker || label);
  const ranges = [];
  let [matchCount, lineCount] = [0, 0];
  for (const { element, lines } of (chunks ??= indexChunks())) {
    let visibleCount = 0;
    for (const line of lines) {
      const isMatch =
        (!speaker || line.row.dataset.speaker === speaker) &&
        (!label || line.row.classList.contains(labelClass)) &&
        terms.every((term) => line.foldedText.includes(term));
      if (line.row.hidden === isMatch) line.row.hidden = !isMatch;
      if (isMatch && terms.length && ranges.length < MAX_HIGHLIGHT_COUNT)
        ranges.push(...createRanges(line, terms));
      visibleCount += isMatch;
    }
    element.hidden = !visibleCount;
    element.style.setProperty("--row-count", visibleCount);
    matchCount += visibleCount;
    lineCount += lines.length;
  }
  CSS.highlights?.set("search-match", new Highlight(...ranges));
  section.classList.toggle("filtered", isFiltered);
  form.querySelector("output").value = isFiltered
    ? `${matchCount} ${matchCount === 1 ? "line" : "lines"}`
    : "";
  const criteria = [form.words.value.trim(), speaker && form.speaker.selectedOptions[0].text, label].filter(
    Boolean,
  );
  document.getElementById("filter-notice").textContent =
    `Only ${matchCount} of ${lineCount} lines are printed. Filter: ${criteria.join(", ")}`;
}

form.hidden = false;
form.addEventListener("input", () => {
  applyFilter();
  section.scrollIntoView(); // the page has shrunk, and the browser would stay at its end
});
form.addEventListener("submit", (event) => event.preventDefault());
// A link to a line shows it with its neighbours, which the filter may be hiding.
document.addEventListener("click", (event) => {
  if (chunks && event.target.closest('a[href^="#e"]')) {
    form.reset();
    applyFilter();
  }
});
