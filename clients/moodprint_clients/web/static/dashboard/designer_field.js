// The designer's form control for one overlay option.

import { OPTIONS } from "shared/constants.js";
import { createElement, setText } from "shared/dom.js";

export class OptionField {
  constructor(name, value) {
    this.name = name;
    this.option = OPTIONS[name];
    const { title, choices, pattern, min, max } = this.option;
    this.message = createElement("p", { id: `${name}-message`, class: "field-message", role: "status" });
    const attributes = { name, "aria-describedby": this.message.id };
    let children;
    if (typeof value === "boolean") {
      this.input = createElement("input", { name, type: "checkbox", checked: value });
      children = [createElement("label", { class: "checkbox" }, this.input, title)];
    } else if (pattern) {
      this.toggle = createElement("input", {
        type: "checkbox",
        checked: value != null,
        "aria-label": `Custom ${title.toLowerCase()}`,
      });
      const input = () => (this.toggle.checked = true);
      this.input = createElement("input", {
        ...attributes,
        type: "color",
        value: `#${value ?? "000000"}`,
        input,
      });
      children = [this.toggle, createElement("label", { class: "color" }, title, this.input)];
    } else {
      const options = choices?.map((choice) =>
        createElement("option", { selected: choice === value }, choice),
      );
      const placeholder = this.option.default ?? "automatic";
      this.input = options
        ? createElement("select", attributes, ...options)
        : createElement("input", { ...attributes, type: "number", min, max, value, placeholder });
      children = [createElement("label", {}, title, this.input)];
    }
    this.element = createElement(
      "div",
      { class: pattern ? "field checkbox" : "field" },
      ...children,
      this.message,
    );
  }

  /** Returns the input as it would appear in a URL; "" selects the default. */
  getText() {
    if (this.toggle && !this.toggle.checked) return "";
    return this.input.type === "checkbox" ? String(this.input.checked) : this.input.value;
  }

  /** Shows the colour that the theme gives, while no custom one is selected. */
  showDefaultColor(color) {
    if (!this.toggle.checked) this.input.value = `#${color}`;
  }

  /** Reports invalid input and the `effectiveValue` that replaces it. Otherwise shows `warning`. */
  showMessage(effectiveValue, warning = "") {
    const { min, max } = this.option;
    const isInvalid = !this.input.validity.valid;
    const error = `Enter a whole number from ${min} to ${max}. The address uses ${effectiveValue ?? "the automatic size"}.`;
    this.input.ariaInvalid = isInvalid;
    setText(this.message, isInvalid ? error : warning);
  }
}
