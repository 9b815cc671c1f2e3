// Names and merges speakers, with a confirmation before a merge and an undo after it.

import { promptChoice } from "dashboard/dialog.js";
import { getElement, setText } from "shared/dom.js";
import { foldName, isDefaultName } from "shared/speaker_registry.js";

export class SpeakerEditor {
  #merges = []; // { registry, speaker, name } of each merge made from this page that can be undone

  /** `sendCommand(verb, body)` resolves to whether the daemon accepted the command. */
  constructor(conversation, sendCommand) {
    this.conversation = conversation;
    this.sendCommand = sendCommand;
    getElement("undo").addEventListener("click", () => this.#undoMerge());
  }

  /** Resolves to true if the speaker was named. A name that another speaker has offers a merge. */
  async nameSpeaker(speaker, name) {
    const { registry } = this.conversation;
    const sameNameSpeaker = [...this.conversation.summarizeSpeakers().keys()].find(
      (id) => id !== speaker && foldName(registry.getRawName(id)) === foldName(name),
    );
    if (sameNameSpeaker) {
      const question = `There is already a speaker named “${name}”. Is “${registry.getName(speaker)}” the same person?`;
      const answer = await promptChoice(question, [
        ["Merge them", "merge"],
        ["Keep both", "name"],
      ]);
      if (registry !== this.conversation.registry) return false; // ids are valid in one session only
      if (answer === "merge") await this.#sendMerge(speaker, sameNameSpeaker);
      if (answer !== "name") return false;
    }
    return this.sendCommand("name", { speaker, name });
  }

  /** Asks which of the two names stays, and merges the other speaker into that one. */
  async mergeSpeakers(speaker, other) {
    const { registry } = this.conversation;
    const hasDefaultName = (id) => isDefaultName(registry.getRawName(id));
    const ids = [other, speaker].sort((a, b) => hasDefaultName(a) - hasDefaultName(b));
    const question = `Merge “${registry.getName(speaker)}” and “${registry.getName(other)}”? Choose the name that stays.`;
    const into = await promptChoice(
      question,
      ids.map((id) => [`Keep “${registry.getName(id)}”`, id]),
    );
    if (into && registry === this.conversation.registry)
      await this.#sendMerge(into === other ? speaker : other, into);
  }

  render() {
    const { registry } = this.conversation;
    this.#merges = this.#merges.filter((merge) => merge.registry === registry);
    const merge = this.#merges.at(-1);
    if (!merge && document.activeElement === getElement("undo")) getElement("cards").focus();
    getElement("undo").hidden = !merge;
    setText(
      getElement("merge-message"),
      merge ? `“${merge.name}” was merged into “${registry.getName(merge.into)}”.` : "",
    );
  }

  async #sendMerge(speaker, into) {
    const { registry } = this.conversation;
    const merge = { registry, speaker, into, name: registry.getName(speaker) };
    if (!(await this.sendCommand("merge", { speaker, into }))) return;
    this.#merges.push(merge);
    this.render();
    getElement("undo").focus();
  }

  async #undoMerge() {
    const merge = this.#merges.at(-1);
    if (!(await this.sendCommand("unmerge", { speaker: merge.speaker }))) return;
    this.#merges = this.#merges.filter((other) => other !== merge);
    this.render();
  }
}
