// Numbers and times for people. Times are in UTC, as in an alarm's summary.

export const whole = (number) => number.toLocaleString("en-US");
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const seconds = (time) => Date.parse(time) / 1000;

export function figure(number, digits = 4) {
  if (number === null || number === undefined) return "–";
  const size = Math.abs(number);
  if (size && (size < 1e-4 || size >= 1e12)) return number.toExponential(digits - 2);
  return number.toLocaleString(
    "en-US",
    size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits },
  );
}

export function moment(unixSeconds) {
  return `${new Date(1000 * unixSeconds).toISOString().slice(0, 19).replace("T", " ")} UTC`;
}

/** When an alarm was raised, in a few characters. */
export function raised(alarm) {
  if (!alarm.detected_time) return `index ${whole(alarm.detected_index)}`;
  const minutes = (Date.now() - Date.parse(alarm.detected_time)) / 60_000;
  if (minutes < -1 || minutes >= 30 * 1440) return alarm.detected_time.slice(0, 10);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${Math.floor(minutes)} min ago`;
  return minutes < 1440
    ? `${Math.floor(minutes / 60)} h ago`
    : `${Math.floor(minutes / 1440)} d ago`;
}
