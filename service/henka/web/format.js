// Numbers and times for people. Times are in UTC, as in an alarm's summary.

export const whole = (number) => number.toLocaleString("en-US");
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const seconds = (time) => Date.parse(time) / 1000;

export function figure(number, digits = 4) {
  if (number === null || number === undefined) return "–";
  const size = Math.abs(number);
  if (size && (size < 1e-4 || size >= 1e12)) return number.toExponential(digits - 1);
  return number.toLocaleString(
    "en-US",
    size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits },
  );
}

/** Two numbers, with the digits that tell them apart. */
export function apart(first, second) {
  const [size, gap] = [Math.max(Math.abs(first), Math.abs(second)), Math.abs(first - second)];
  const digits = gap ? Math.min(Math.max(Math.ceil(Math.log10(size / gap)) + 1, 4), 15) : 4;
  return [figure(first, digits), figure(second, digits)];
}

/** Names often differ only at their ends. */
export function shortened(text, length) {
  const half = (length - 1) >> 1;
  return text.length > length ? `${text.slice(0, length - 1 - half)}…${text.slice(-half)}` : text;
}

export function duration(length) {
  const units = [
    [86_400, "day"],
    [3600, "hour"],
    [60, "minute"],
  ];
  const [size, unit] = units.find(([each]) => length >= 0.999 * each) ?? [1, "second"];
  return counted(Number((length / size).toPrecision(3)), unit);
}

export function moment(unixSeconds) {
  return `${new Date(1000 * unixSeconds).toISOString().slice(0, 19).replace("T", " ")} UTC`;
}

/** Says when an alarm was raised, in a few characters. */
export function raised({ detected_time, detected_label, detected_index }) {
  if (detected_time) return ago(detected_time);
  return `raised at ${shortened(detected_label ?? whole(detected_index), 12)}`;
}

export function ago(time) {
  const minutes = (Date.now() - Date.parse(time)) / 60_000;
  if (minutes < -1 || minutes >= 30 * 1440) return time.slice(0, 10);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${Math.floor(minutes)} min ago`;
  return minutes < 1440
    ? `${Math.floor(minutes / 60)} h ago`
    : `${Math.floor(minutes / 1440)} d ago`;
}
