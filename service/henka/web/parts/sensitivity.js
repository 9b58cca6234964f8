// The slider for `false_alarm_every`, and the card that previews and applies it for a stream.

import { ApiError, oneAtATime, request, streamPath } from "../api.js";
import { fill, h } from "../dom.js";
import { counted, whole } from "../format.js";
import { outcomeLine } from "./actions.js";
import { summary } from "./alarms.js";

const EVERY = [1e12, 1e9, 1e7, 1e6, 50_000, 5000, 500, 100]; // from the least sensitive
const DEFAULT_EVERY = 50_000;
const MOST_LISTED = 8;
const ONSET_SLACK = 10; // observations by which one change's onset may differ between settings

const aim = (every) =>
  `one false alarm in ${typeof every === "number" ? counted(every, "observation") : every}`;

export function sensitivitySlider(onchange) {
  const input = h("input", { type: "range", max: EVERY.length - 1, oninput, onchange });
  const meaning = h("span.quiet");

  function describe(every) {
    fill(meaning, (input.ariaValueText = `aims at ${aim(every)}`));
  }

  function oninput() {
    describe(EVERY[input.value]);
  }

  /** Moves to the step nearest to a setting. A duration has none, and takes the default's. */
  function set(every) {
    const gaps = EVERY.map((each) => Math.abs(Math.log(each / (Number(every) || DEFAULT_EVERY))));
    input.value = gaps.indexOf(Math.min(...gaps));
    describe(every);
  }

  set(DEFAULT_EVERY);
  const element = h("label.row.sensitivity", h("strong", "Sensitivity"), input, meaning);
  return { element, set, every: () => EVERY[input.value] };
}

/** Makes the card. It calls `onpreview` with the alarms to draw, and with none when it is done. */
export function sensitivityCard(name, onpreview, signal) {
  const [result, outcome] = [h("div.stack.preview", { hidden: true }), outcomeLine()];
  const slider = sensitivitySlider(() => {
    isTrying = true;
    outcome.clear();
    preview();
  });
  const hint = h("p.quiet.small", "Move it to see what another setting would have raised.");
  const element = h(
    "section.card",
    { "aria-label": "Sensitivity" },
    slider.element,
    hint,
    result,
    outcome.element,
  );
  let [setting, isTrying] = [undefined, false];

  const preview = oneAtATime(async (isOutdated) => {
    const replay = (parameters) => request(`${streamPath(name)}/preview`, parameters);
    const every = slider.every();
    if (signal.aborted || !isTrying) return;
    result.ariaBusy = true;
    try {
      const [own, tried] = [await replay({}), await replay({ false_alarm_every: every })];
      if (isOutdated() || signal.aborted || !isTrying) return;
      const buttons = [
        h("button.primary", { type: "button", onclick: apply }, "Apply"),
        h("button", { type: "button", onclick: finish }, "Cancel"),
      ];
      fill(result, comparison(own, tried), h("div.row", buttons));
      onpreview(tried.alarms);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      fill(result, h("p.notice.bad", `There is no preview. ${error.message}`));
    }
    [result.hidden, result.ariaBusy] = [false, false];
  });

  function apply() {
    const every = slider.every();
    outcome.attempt(async () => {
      const json = { settings: { false_alarm_every: every } };
      await request(streamPath(name), {}, { method: "PUT", json });
      setting = every;
      finish();
      return `From now on, this stream aims at ${aim(every)}. Past alarms stay as they are.`;
    });
  }

  function finish() {
    [isTrying, result.hidden] = [false, true];
    slider.set(setting);
    onpreview([]);
  }

  /** Takes the stream's own setting. */
  function show(every) {
    if (every !== setting && !isTrying) slider.set(every);
    setting = every;
  }

  return { element, show };
}

/** Says how two replays differ. Neither knows what the stream had learnt before it began. */
function comparison(own, tried) {
  const lacking = (these, those) =>
    these.filter((a) => !those.some((b) => Math.abs(a.onset_index - b.onset_index) <= ONSET_SLACK));
  const notable = ({ alarms }) => whole(alarms.filter((each) => each.severity !== "info").length);
  return [
    h(
      "p",
      `Replayed on the last ${counted(tried.count, "observation")}, this setting raises `,
      h("strong", counted(tried.alarms.length, "alarm")),
      `, with ${notable(tried)} above info. The present one raises ${whole(own.alarms.length)}, `,
      `with ${notable(own)} above info.`,
    ),
    differences("It would add", lacking(tried.alarms, own.alarms)),
    differences("It would leave out", lacking(own.alarms, tried.alarms)),
  ];
}

function differences(title, alarms) {
  const item = (alarm) =>
    h(`li.${alarm.severity}`, h("span.chip.severity", alarm.severity), " ", summary(alarm));
  const newest = alarms.toReversed().slice(0, MOST_LISTED);
  const rest = alarms.length - newest.length;
  return (
    alarms.length > 0 &&
    h(
      "div",
      h("h3", title),
      h("ul", newest.map(item), rest > 0 && h("li.quiet", `and ${whole(rest)} more`)),
    )
  );
}
