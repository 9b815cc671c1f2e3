/** Formats `totalSeconds` as 1:05 or 1:02:05. */
export function formatDuration(totalSeconds) {
  const hours = Math.floor(totalSeconds / 3600);
  const minutes = Math.floor(totalSeconds / 60) % 60;
  const padDigits = (number) => String(number).padStart(2, "0");
  const seconds = padDigits(Math.floor(totalSeconds) % 60);
  return hours ? `${hours}:${padDigits(minutes)}:${seconds}` : `${minutes}:${seconds}`;
}

export function formatDateTime(unixSeconds) {
  return new Date(unixSeconds * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}

/** Formats `count` and a regular English noun, as "1 turn" or "2 turns". */
export function formatCount(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
