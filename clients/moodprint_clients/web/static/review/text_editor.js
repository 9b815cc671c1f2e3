import { createElement } from "shared/dom.js";

/** Returns the smallest word range of `oldWords` whose replacement gives `text`, or null if they are equal. */
export function diffWords(oldWords, text) {
  const newWords = text.split(/\s+/).filter(Boolean);
  const maxCommonCount = Math.min(oldWords.length, newWords.length);
  let [prefixCount, suffixCount] = [0, 0];
  while (prefixCount < maxCommonCount && oldWords[prefixCount] === newWords[prefixCount]) prefixCount++;
  if (prefixCount === oldWords.length && prefixCount === newWords.length) return null;
  while (
    prefixCount + suffixCount < maxCommonCount &&
    oldWords.at(-1 - suffixCount) === newWords.at(-1 - suffixCount)
  )
    suffixCount++;
  return {
    start_index: prefixCount,
    end_index: oldWords.length - suffixCount,
    text: newWords.slice(prefixCount, newWords.length - suffixCount).join(" "),
  };
}

/**
 * Replaces `wordsElement` with a text field in which the word at `wordIndex` is selected. It stays open until
 * the user cancels or `saveText(text)` resolves to true, so that a failed save loses nothing.
 */
export function openTextEditor(wordsElement, words, wordIndex, saveText, onClose) {
  const field = createElement(
    "textarea",
    { "aria-label": "Words", dir: "auto", keydown: handleKey },
    words.join(" "),
  );
  const form = createElement(
    "form",
    { class: "text-editor", submit: submitForm },
    field,
    createElement("button", {}, "Save"),
    createElement("button", { type: "button", click: closeEditor }, "Cancel"),
  );
  function closeEditor() {
    form.remove();
    wordsElement.hidden = false;
    onClose();
  }
  async function submitForm(event) {
    event.preventDefault();
    if (field.readOnly) return;
    field.readOnly = true;
    if (await saveText(field.value)) closeEditor();
    field.readOnly = false;
  }
  function handleKey(event) {
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.key === "Enter") form.requestSubmit();
    else closeEditor();
  }
  wordsElement.hidden = true;
  wordsElement.after(form);
  field.focus();
  const selectionStart = words.slice(0, wordIndex).reduce((length, word) => length + word.length + 1, 0);
  const wordLength = (words[wordIndex] ?? "").replace(/(?<=.)\p{P}+$/u, "").length;
  field.setSelectionRange(selectionStart, selectionStart + wordLength);
}
