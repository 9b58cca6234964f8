// An incident as an item of a list, and the chips that give its state.

import { h } from "../dom.js";
import { ago, counted } from "../format.js";

const RESOLUTIONS = {
  recovered: "recovered",
  settled: "settled at a new normal",
  manual: "resolved by hand",
};

export const incidentLink = (incident) => `#/incidents/${encodeURIComponent(incident.id)}`;

export function incidentItem(incident, link = incidentLink) {
  const { onset_time, stream_count, alarm_count } = incident;
  return h(
    `li.${incident.severity}.${incident.status}`,
    h(
      "a",
      { href: link(incident) },
      h("span.title", incident.title),
      h(
        "div.row",
        states(incident),
        h(
          "span.quiet.small",
          onset_time && `began ${ago(onset_time)} · `,
          `${counted(alarm_count, "alarm")} of ${counted(stream_count, "stream")}`,
        ),
      ),
    ),
  );
}

export function states({ severity, resolution, acknowledged, silenced, escalations }) {
  return h(
    "div.chips.states",
    h("span.chip.severity", severity),
    resolution
      ? h("span.chip.over", RESOLUTIONS[resolution] ?? resolution)
      : h("span.chip.kind", "open"),
    acknowledged && h("span.chip", "acknowledged"),
    silenced && h("span.chip", "silenced"),
    escalations > 0 && h("span.chip", counted(escalations, "escalation")),
  );
}
