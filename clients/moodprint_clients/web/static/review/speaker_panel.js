import { chooseOption } from "review/choice_dialog.js";
import { SPEAKER_COLOURS } from "shared/constants.js";
import { createElement, getElement } from "shared/dom.js";
import { createBadge } from "shared/emotion.js";
import { formatCount, formatDuration } from "shared/format.js";

/** Lists each speaker with their talk time, final footprint, and controls that call `submitCorrection`. */
export function renderSpeakers(model, submitCorrection) {
  const focusedId = document.activeElement.id;
  const turnsBySpeaker = Map.groupBy(
    model.entries.filter(({ type }) => type === "turn"),
    ({ speaker }) => speaker,
  );

  function createItem({ id, name, footprint }, index) {
    const turns = turnsBySpeaker.get(id) ?? [];
    const speakingSeconds = turns.reduce((seconds, { start, end }) => seconds + end - start, 0);
    const otherSpeakers = model.speakers.filter((other) => other.id !== id);
    async function renameSpeaker({ target }) {
      if (!(await submitCorrection(() => ({ action: "name", speaker: id, name: target.value }))))
        target.value = name;
    }
    async function mergeSpeaker() {
      const choice = await chooseOption(
        `Merge ${name} into`,
        otherSpeakers.map((other) => ({ value: other.id, label: other.name })),
      );
      if (choice) submitCorrection(() => ({ action: "merge", speaker: id, into: choice.value }));
    }
    const disabled = model.isRunning;
    return createElement(
      "li",
      { "data-color": index % SPEAKER_COLOURS.length },
      createElement("kbd", { "aria-hidden": "true" }, String(index + 1)),
      createElement("input", {
        id: `name-${id}`,
        value: name,
        "aria-label": `Name of ${name}`,
        dir: "auto",
        maxlength: 80,
        disabled,
        change: renameSpeaker,
      }),
      createElement(
        "button",
        {
          id: `merge-${id}`,
          "aria-label": `Merge ${name}`,
          disabled: disabled || !otherSpeakers.length,
          click: mergeSpeaker,
        },
        "Merge…",
      ),
      createElement(
        "p",
        { class: "hint" },
        `${formatCount(turns.length, "turn")}, ${formatDuration(speakingSeconds)}`,
        ...(footprint && turns.length ? [" · footprint ", createBadge(footprint)] : []),
      ),
    );
  }

  getElement("speakers").replaceChildren(...model.speakers.map(createItem));
  if (focusedId) getElement(focusedId)?.focus();
}
