// Writes the selector that the silence form suggests for an incident.

const MOST_CHARS = 1000; // that the server takes in a selector

/** Writes a selector for an incident's own streams, or as few others as its length allows. */
export function selectorFor({ alarms, labels, stream_count }) {
  if (stream_count === 1) return alarms[0].stream;
  const byStream = new Map(alarms.map((each) => [each.stream, each.labels]));
  const matchers = Object.entries(labels).map(
    ([name, value]) => `${quoted(name)}=${JSON.stringify(value)}`,
  );
  // A large incident lists only some of its streams, and no matcher may leave the others out.
  if (byStream.size < stream_count) return matchers.join(", ");

  const streams = [...byStream].map(([name, own]) => ({ __name__: name, ...own }));
  const goByOwnNames = [...byStream.values()].every((own) => !own.__name__);
  const prefix = `${commonStart([...byStream.keys()])}*`;
  const fits = (list) => prefix.length + list.join(", ").length < MOST_CHARS;
  const byName = [...matchers, anyOf("__name__", streams)];
  if (goByOwnNames && fits(byName)) return byName.join(", ");
  for (const name of new Set(streams.flatMap(Object.keys)))
    if (!Object.hasOwn(labels, name) && fits([...matchers, anyOf(name, streams)]))
      matchers.push(anyOf(name, streams));
  if (!goByOwnNames) return matchers.join(", ");
  return matchers.length ? `${prefix}{${matchers.join(", ")}}` : prefix.replace(/^\*$/, "");
}

/** Writes a matcher for the values that a label has in some streams. */
function anyOf(name, streams) {
  const values = [...new Set(streams.map((each) => each[name] ?? ""))].sort();
  const pattern = values.map((value) => value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|");
  return `${quoted(name)}=~${pattern.includes("`") ? JSON.stringify(pattern) : `\`${pattern}\``}`;
}

function quoted(name) {
  return /^[a-z_]\w*$/i.test(name) ? name : JSON.stringify(name);
}

function commonStart(names) {
  const differs = [...names[0]].findIndex((char, i) => names.some((name) => name[i] !== char));
  return differs < 0 ? names[0] : names[0].slice(0, differs);
}
