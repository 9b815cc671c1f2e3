// OBS 30 embeds Chromium 103, so the overlay and the shared modules use no newer feature.

import { CaptionView } from "overlay/caption_view.js";
import { SAMPLE_EVENTS } from "overlay/sample.js";
import { resolveColors } from "shared/colors.js";
import { ConditionMonitor } from "shared/condition.js";
import { DaemonConnection } from "shared/connection.js";
import { getElement, setText } from "shared/dom.js";
import { parseOptions } from "shared/options.js";
import { PhraseMatcher } from "shared/phrase_matcher.js";

const { body } = document;
const pageUrl = new URL(body.dataset.address || location.href); // a saved page has the daemon's URL in it
const options = parseOptions(pageUrl.searchParams);

function applyAppearance() {
  const { theme, position, names, emotion, size } = options;
  const { color, background, shade, isPaletteLegible } = resolveColors(options);
  Object.assign(body.dataset, { theme, position, names, shade, badge: emotion, palette: isPaletteLegible });
  if (size) body.style.setProperty("--size", `${size}px`);
  if (options.background) body.style.setProperty("--panel-color", `#${background}`);
  if (options.color || options.background) {
    for (const name of ["--text-color", "--muted-color"]) body.style.setProperty(name, `#${color}`);
  }
}

function showCondition({ kind, title }) {
  body.dataset.condition = kind;
  if (options.status) setText(getElement("notice"), kind === "listening" ? "" : title);
}

function showPreview() {
  const view = new CaptionView(getElement("captions"), {
    ...options,
    hold: 86_400,
    charactersPerSecond: Infinity,
  });
  for (const event of SAMPLE_EVENTS) view.handleEvent(event);
  body.dataset.lineCapacity = view.window.lineCapacity; // read by the designer
}

function followDaemon() {
  const view = new CaptionView(getElement("captions"), options);
  const monitor = new ConditionMonitor();
  const connection = new DaemonConnection(pageUrl);
  connection.followEvents({
    // The lists are read before each connection, so that no caption is shown under an outdated one.
    async prepareQuery() {
      const masker = new PhraseMatcher(await connection.readMessage("/overlay/mask"));
      view.setMatchers(masker, new PhraseMatcher(await connection.readMessage("/overlay/highlight")));
      // Even when not shown, partials tell whether a masked phrase continues after a pause.
      return options.partials || masker.hasPhrases ? {} : { partials: 0 };
    },
    onEvent(event) {
      view.handleEvent(event);
      if (event.type === "status") showCondition(monitor.handleStatus(event));
    },
    onDisconnect(isUnauthorized) {
      view.discardPartials();
      showCondition(monitor.handleDisconnect(isUnauthorized));
    },
  });
}

applyAppearance();
if (pageUrl.searchParams.has("sample")) showPreview();
else followDaemon();
