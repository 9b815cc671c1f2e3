// Parses and serialises the options in the overlay's URL.

import { BOOLEAN_VALUES, OPTIONS } from "shared/constants.js";

/** Returns the value of `text`, clamped to the option's range, or undefined if it is not valid. */
function parseValue(option, text) {
  if (option.choices) return option.choices.find((choice) => choice === text);
  if (option.pattern) return text.match(`^${option.pattern}$`)?.[1];
  if (typeof option.default === "boolean") {
    return Object.hasOwn(BOOLEAN_VALUES, text) ? BOOLEAN_VALUES[text] : undefined;
  }
  const number = Math.round(parseFloat(text));
  return Number.isFinite(number) ? Math.min(Math.max(number, option.min), option.max) : undefined;
}

/** Returns every option's value. An invalid one gets its default, so that a typo never blanks a stream. */
export function parseOptions(query) {
  return Object.fromEntries(
    Object.entries(OPTIONS).map(([name, option]) => {
      const text = query.get(name)?.trim().toLowerCase() ?? "";
      return [name, parseValue(option, text) ?? option.default];
    }),
  );
}

/** Returns the query for the `values` that differ from their defaults. */
export function serializeOptions(values) {
  const formatValue = (value) => (typeof value === "boolean" ? (value ? "on" : "off") : value);
  const changedEntries = Object.entries(values).filter(([name, value]) => value !== OPTIONS[name].default);
  return new URLSearchParams(changedEntries.map(([name, value]) => [name, formatValue(value)]));
}
