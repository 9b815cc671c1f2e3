// Fixed events for the designer's preview.

const buildEmotion = (label) => ({ label, scores: { [label]: 1 } });

function buildTurn(speaker, text, label, fields) {
  return { type: "turn", channel: 0, speaker, text, emotion: buildEmotion(label), ...fields };
}

export const SAMPLE_EVENTS = [
  { type: "session.start" },
  { type: "speaker", speaker: "a", name: "Host" },
  { type: "speaker", speaker: "b", name: "Guest" },
  buildTurn("a", "So, how did the launch go?", "neutral"),
  buildTurn("b", "It worked on the very first try!", "happy", {
    word_confidences: [1, 0.5, 1, 1, 1, 1, 1],
    prosody: { loudness_db: 0, emphasis: [5] },
  }),
  { type: "burst", speaker: "a", kind: "laugh", emotion: buildEmotion("happy") },
  { type: "partial", channel: 0, text: "That has never happened to" },
].map((event) => ({ session: "sample", ...event }));
