// The overlay's colours. Each is six hex digits, with or without "#".

import { EMOTION_COLOURS, SPEAKER_COLOURS } from "shared/constants.js";

export const MIN_CONTRAST_RATIO = 4.5; // WCAG 2 level AA
const [DARK_TEXT, LIGHT_TEXT] = ["14171d", "ffffff"];
const THEME_BACKGROUNDS = { dark: "0c0e14", light: "ffffff", outline: "000000" };

function getLuminance(color) {
  const [red, green, blue] = color.match(/\w\w/g).map((digits) => {
    const value = parseInt(digits, 16) / 255;
    return value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4;
  });
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

export function getContrastRatio(first, second) {
  const luminances = [getLuminance(first) + 0.05, getLuminance(second) + 0.05];
  return Math.max(...luminances) / Math.min(...luminances);
}

/** Completes the options `color` and `background`, and selects the palette shade that suits the background. */
export function resolveColors(options) {
  const background = options.background ?? THEME_BACKGROUNDS[options.theme];
  const isLight = getContrastRatio(background, DARK_TEXT) > getContrastRatio(background, LIGHT_TEXT);
  const isPaletteLegible = [...SPEAKER_COLOURS, ...Object.values(EMOTION_COLOURS)].every(
    ([onLight, onDark]) => getContrastRatio(background, isLight ? onLight : onDark) >= MIN_CONTRAST_RATIO,
  );
  const color = options.color ?? (isLight ? DARK_TEXT : LIGHT_TEXT);
  return { color, background, shade: isLight ? "light" : "dark", isPaletteLegible };
}
