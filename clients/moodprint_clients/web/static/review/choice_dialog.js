import { createElement } from "shared/dom.js";

/**
 * Shows `options` ({value, label, isCurrent}) in a modal dialog. Resolves to {value}, to {text} if the user
 * fills the field that `textLabel` adds, or to null. Arrow keys and digits select an option.
 */
export function chooseOption(title, options, textLabel = null) {
  const { promise, resolve } = Promise.withResolvers();
  function closeDialog(result) {
    dialog.close();
    dialog.remove();
    resolve(result);
  }
  const buttons = options.map(({ value, label, isCurrent }, index) =>
    createElement(
      "button",
      {
        click: () => closeDialog({ value }),
        autofocus: Boolean(isCurrent),
        "aria-current": isCurrent && "true",
      },
      createElement("kbd", { "aria-hidden": "true" }, index < 9 ? String(index + 1) : ""),
      createElement("bdi", {}, label),
    ),
  );
  const textInput =
    textLabel && createElement("input", { required: true, maxlength: 80, autocomplete: "off" });
  function submitText(event) {
    event.preventDefault();
    closeDialog({ text: textInput.value });
  }
  function handleKey(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const controls = [...buttons, textInput].filter(Boolean);
    if (step) controls.at((controls.indexOf(document.activeElement) + step) % controls.length).focus();
    else if (event.target !== textInput && /^[1-9]$/.test(event.key)) buttons[event.key - 1]?.click();
    else return;
    event.preventDefault();
    event.stopPropagation();
  }
  const dialog = createElement(
    "dialog",
    { class: "choice-dialog", "aria-label": title, keydown: handleKey, cancel: () => closeDialog(null) },
    createElement("h2", {}, title),
    ...buttons,
    textInput &&
      createElement(
        "form",
        { submit: submitText },
        createElement("label", {}, textLabel, textInput),
        createElement("button", {}, "Add"),
      ),
    createElement("button", { class: "cancel-button", click: () => closeDialog(null) }, "Cancel"),
  );
  document.body.append(dialog);
  dialog.showModal();
  return promise;
}
