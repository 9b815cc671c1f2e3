// The input's condition, the level meter and the pause button.

import { setMeterValue } from "dashboard/meter.js";
import { getElement, setText } from "shared/dom.js";

export class Header {
  #status = null;

  constructor(sendCommand) {
    getElement("pause").addEventListener("click", () => {
      if (this.#status) sendCommand(this.#status.state === "paused" ? "resume" : "pause");
    });
  }

  /** `status` is the event that gave the condition, or undefined while disconnected. */
  showCondition({ kind, title, hint, level }, status) {
    this.#status = status;
    const message = status?.message.replace(/^./, (letter) => letter.toUpperCase());
    document.body.dataset.condition = kind;
    setMeterValue(getElement("level"), level);
    getElement("pause").ariaDisabled = !status; // unlike `disabled`, this keeps the focus
    setText(getElement("pause"), kind === "paused" ? "Resume" : "Pause");
    setText(getElement("state"), title);
    setText(getElement("condition-banner"), [hint && `${title}.`, hint, message].filter(Boolean).join(" "));
    setText(getElement("device"), status?.device.split("/").at(-1) ?? "");
    setText(getElement("logging"), status ? `Transcript is ${status.logging ? "kept" : "not kept"}` : "");
    setText(document.querySelector("title"), kind === "listening" ? "moodprint" : `${title} · moodprint`);
  }
}
