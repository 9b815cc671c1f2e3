// A modal question with a button for each answer.

import { createElement } from "shared/dom.js";

/** `choices` are `[label, value]` pairs. Resolves to the chosen value, or to null if the user cancels. */
export function promptChoice(question, choices) {
  return new Promise((resolve) => {
    const closeDialog = (value) => {
      dialog.close();
      dialog.remove();
      resolve(value);
    };
    const buttons = [...choices, ["Cancel", null]].map(([label, value]) =>
      createElement("button", { click: () => closeDialog(value) }, label),
    );
    const dialog = createElement(
      "dialog",
      { "aria-labelledby": "question", cancel: () => closeDialog(null) },
      createElement("p", { id: "question" }, question),
      createElement("div", { class: "choices" }, ...buttons),
    );
    document.body.appendChild(dialog).showModal();
  });
}
